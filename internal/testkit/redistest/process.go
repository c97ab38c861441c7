package redistest

import (
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/oapi-idempotency/oapi-idempotency/internal/testkit/daemon"
)

var kind = daemon.Kind{Ready: regexp.MustCompile("Ready to accept connections|Sentinel ID is"), Quit: syscall.SIGKILL}

// A Process is a real Redis server.
type Process struct{ *daemon.Daemon }

// Launch starts a server that keeps its files in dir. Unless args say otherwise it
// has an append-only file, which survives a kill and is never flushed to disk. The
// caller must Kill it.
func Launch(program, dir string, args ...string) (*Process, error) {
	argv := []string{program}
	if len(args) > 0 && !strings.HasPrefix(args[0], "--") { // a file of settings has to come first
		argv, args = append(argv, args[0]), args[1:]
	}
	d := kind.In(dir)
	err := d.Listen(func(port string) ([]string, error) {
		return slices.Concat(argv, []string{"--appendonly", "yes", "--appendfsync", "no"}, args,
			[]string{"--bind", "127.0.0.1", "--port", port, "--save", ""}), nil
	})
	if err != nil {
		return nil, err
	}
	return &Process{d}, nil
}
