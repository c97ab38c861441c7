package pgtest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/oapi-idempotency/oapi-idempotency/internal/testkit/daemon"
)

// defaults make a server quick and small. Without fsync it still keeps every
// commit through a [Server.Crash], as the operating system stays up.
var defaults = []string{
	"listen_addresses=127.0.0.1", "unix_socket_directories=", "lc_messages=C",
	"fsync=off", "shared_buffers=32MB", "max_connections=300",
}

// A Server is a PostgreSQL that can be stopped and started again, with the same
// port and the same files. Its methods that do so must not be called concurrently.
type Server struct {
	*daemon.Daemon

	bin string
}

// Launch starts a new server. Each of the settings, such as "fsync=on", is a
// name and a value of postgresql.conf. The caller must Close it.
func Launch(settings ...string) (*Server, error) {
	return launch(settings, "initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C")
}

// LaunchStandby starts a read-only copy of s that follows it. Its
// application_name, for synchronous_standby_names, is "standby". The caller must
// Close it.
func (s *Server) LaunchStandby(settings ...string) (*Server, error) {
	primary := s.maintenance().URL("application_name=standby")
	return launch(settings, "pg_basebackup", "--dbname="+primary, "--write-recovery-conf", "--checkpoint=fast")
}

// launch has a tool fill a data directory, and starts a server on that.
func launch(settings []string, tool string, args ...string) (*Server, error) {
	bin, err := binDir()
	if err != nil {
		return nil, err
	}
	d, err := newDaemon("database system is ready to accept")
	if err != nil {
		return nil, err
	}
	if err := d.Run(slices.Concat([]string{filepath.Join(bin, tool), "--pgdata=data", "--no-sync"}, args)...); err != nil {
		d.Close()
		return nil, err
	}
	err = d.Listen(func(port string) ([]string, error) {
		argv := []string{filepath.Join(bin, "postgres"), "-D", "data", "-p", port}
		for _, setting := range slices.Concat(defaults, settings) {
			argv = append(argv, "-c", setting)
		}
		return argv, nil
	})
	if err != nil {
		return nil, err
	}
	return &Server{d, bin}, nil
}

// newDaemon runs as nobody if we are root, whom PostgreSQL and PgBouncer refuse.
func newDaemon(ready string) (*daemon.Daemon, error) {
	kind := daemon.Kind{Ready: regexp.MustCompile(ready), Quit: syscall.SIGQUIT}
	if os.Geteuid() == 0 {
		nobody, err := user.Lookup("nobody")
		if err != nil {
			return nil, err
		}
		kind.User = new(syscall.Credential)
		if _, err := fmt.Sscan(nobody.Uid+" "+nobody.Gid, &kind.User.Uid, &kind.User.Gid); err != nil {
			return nil, err
		}
	}
	return kind.InTemp()
}

// Stop shuts the server down in good order, ending its sessions.
func (s *Server) Stop() { s.End(syscall.SIGINT) }

// Crash ends the server without a checkpoint. It loses what it has not written,
// and recovers from its log when it starts again.
func (s *Server) Crash() { s.Kill() }

// Restart stops the server if it is running, starts it, and waits until it is ready.
func (s *Server) Restart() error {
	s.Stop()
	return s.Daemon.Restart()
}

// Promote makes a standby a primary, and waits until it is one.
func (s *Server) Promote() error {
	return s.Run(filepath.Join(s.bin, "pg_ctl"), "promote", "--pgdata=data", "--wait")
}

// binDir finds the server's programs, which Debian keeps off the PATH.
var binDir = sync.OnceValues(func() (string, error) {
	var dirs []string
	if initdb, err := exec.LookPath("initdb"); err == nil {
		initdb, _ = filepath.EvalSymlinks(initdb)
		dirs = append(dirs, filepath.Dir(initdb))
	}
	if dir, err := exec.Command("pg_config", "--bindir").Output(); err == nil {
		dirs = append(dirs, strings.TrimSpace(string(dir)))
	}
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin")
	slices.Reverse(debian)
	for _, dir := range append(dirs, debian...) {
		if _, err := os.Stat(filepath.Join(dir, "postgres")); err == nil {
			return dir, nil
		}
	}
	return "", errors.New("pgtest: found no PostgreSQL server: install one, or put its initdb on the PATH")
})
