// Package mysqltest runs real MySQL and MariaDB servers on free loopback ports.
package mysqltest

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	_ "github.com/go-sql-driver/mysql" // the driver of a Database's DSN

	"github.com/oapi-idempotency/oapi-idempotency/internal/testkit/daemon"
)

// small makes a server quick to start. Its commits last as long as the machine is up.
var small = []string{"--innodb-buffer-pool-size=64M", "--innodb-flush-log-at-trx-commit=2", "--innodb-use-native-aio=0", "--skip-log-bin"}

var kind = daemon.Kind{Ready: regexp.MustCompile("ready for connections"), Quit: syscall.SIGKILL}

// A Server is a MySQL or a MariaDB. The caller must Close it.
type Server struct{ *daemon.Daemon }

// LaunchMySQL starts the MySQL at $MYSQLD. Debian's mysqld is MariaDB, so the PATH
// is not searched.
func LaunchMySQL() (*Server, error) {
	program := os.Getenv("MYSQLD")
	if program == "" {
		return nil, errors.New("mysqltest: set MYSQLD to the path of MySQL's mysqld")
	}
	return launch(
		[]string{program, "--no-defaults", "--initialize-insecure"},
		[]string{program, "--no-defaults", "--mysqlx=OFF", "--performance-schema=OFF"})
}

// LaunchMariaDB starts the MariaDB on the PATH.
func LaunchMariaDB() (*Server, error) {
	program, err := exec.LookPath("mariadbd")
	if err != nil {
		program = "/usr/sbin/mariadbd" // on Debian, only root has it on the PATH
	}
	return launch(
		[]string{"mariadb-install-db", "--no-defaults", "--auth-root-authentication-method=normal", "--skip-test-db"},
		[]string{program, "--no-defaults"})
}

func launch(install, serve []string) (*Server, error) {
	me, err := user.Current()
	if err != nil {
		return nil, err
	}
	d, err := kind.InTemp()
	if err != nil {
		return nil, err
	}
	common := append([]string{"--user=" + me.Username, "--datadir=" + filepath.Join(d.Dir, "data"), "--tmpdir=" + d.Dir}, small...)
	if err := d.Run(slices.Concat(install, common)...); err != nil {
		d.Close()
		return nil, err
	}
	err = d.Listen(func(port string) ([]string, error) {
		return slices.Concat(serve, common, []string{"--bind-address=127.0.0.1", "--port=" + port, "--socket=" + filepath.Join(d.Dir, "socket")}), nil
	})
	if err != nil {
		return nil, err
	}
	return &Server{d}, nil
}

// A Database says where a database is. Root gets in without a password.
type Database struct {
	Addr, Name string
}

// CreateDatabase creates an empty database with a name of its own.
func (s *Server) CreateDatabase(ctx context.Context) (Database, error) {
	db, err := sql.Open("mysql", Database{Addr: s.Addr}.DSN())
	if err != nil {
		return Database{}, err
	}
	defer db.Close()
	d := Database{Addr: s.Addr, Name: "test_" + strings.ToLower(rand.Text())}
	_, err = db.ExecContext(ctx, "CREATE DATABASE "+d.Name)
	return d, err
}

// Via returns the database as it is reached at addr, such as that of a proxy.
func (d Database) Via(addr string) Database { return Database{Addr: addr, Name: d.Name} }

// DSN returns root's data source name for the driver "mysql".
func (d Database) DSN() string { return "root@tcp(" + d.Addr + ")/" + d.Name }
