package pgtest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/oapi-idempotency/oapi-idempotency/internal/testkit/daemon"
)

// A Bouncer is a PgBouncer in transaction mode, before all of a server's
// databases. Reach one with [Database.Via].
//
// Before version 1.21 it does not carry prepared statements, so give pgx the
// parameter [Unprepared].
type Bouncer struct{ *daemon.Daemon }

// Unprepared is the parameter of a URL that keeps pgx from naming statements.
const Unprepared = "default_query_exec_mode=exec"

// bouncerConfig hands out connections in turn, so that a client that counts on
// its session soon finds itself in another.
const bouncerConfig = `[databases]
* = host=%s port=%s user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = any
pool_mode = transaction
server_round_robin = 1
max_client_conn = 500
%s
`

// LaunchBouncer starts a PgBouncer. Each of the settings, such as
// "default_pool_size=2", is a line of pgbouncer.ini. The caller must Close it.
func (s *Server) LaunchBouncer(settings ...string) (*Bouncer, error) {
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program = "/usr/sbin/pgbouncer" // on Debian, only root has it on the PATH
	}
	d, err := newDaemon("process up")
	if err != nil {
		return nil, err
	}
	serverHost, serverPort, _ := net.SplitHostPort(s.Addr)
	err = d.Listen(func(port string) ([]string, error) {
		config := fmt.Appendf(nil, bouncerConfig, serverHost, serverPort, port, strings.Join(settings, "\n"))
		return []string{program, "pgbouncer.ini"}, os.WriteFile(filepath.Join(d.Dir, "pgbouncer.ini"), config, 0o644)
	})
	if err != nil {
		return nil, err
	}
	return &Bouncer{d}, nil
}
