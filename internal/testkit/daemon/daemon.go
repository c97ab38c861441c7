// Package daemon runs a server program on a free loopback port. No server outlives
// the process that started it.
package daemon

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"time"
)

// A Kind is how to treat one program.
type Kind struct {
	Ready *regexp.Regexp      // matches its log once it serves
	Quit  syscall.Signal      // ends it at once, and its children too
	User  *syscall.Credential // nil for our own
}

// A Daemon is a server that can be ended and started again, with the same port and
// the same files.
type Daemon struct {
	Addr, Dir string

	kind    Kind
	temp    string // Dir, if that is ours to remove
	argv    []string
	process *os.Process
	exited  chan struct{}
}

// In returns a daemon that keeps its files in dir.
func (k Kind) In(dir string) *Daemon { return &Daemon{Dir: dir, kind: k} }

// InTemp returns a daemon with a directory of its own. The caller must Close it.
func (k Kind) InTemp() (*Daemon, error) {
	dir, err := os.MkdirTemp("", "daemon-")
	if err == nil && k.User != nil {
		err = os.Chown(dir, int(k.User.Uid), int(k.User.Gid))
	}
	return &Daemon{Dir: dir, kind: k, temp: dir}, err
}

// FreePort returns a loopback port on which nothing listens just now.
func FreePort() (int, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	return l.Addr().(*net.TCPAddr).Port, l.Close()
}

func (d *Daemon) command(argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.SysProcAttr = d.Dir, &syscall.SysProcAttr{Credential: d.kind.User, Setpgid: true}
	return cmd
}

// Run runs a tool to its end, in the server's directory and as its user.
func (d *Daemon) Run(argv ...string) error {
	if out, err := d.command(argv...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w:\n%s", argv[0], err, out)
	}
	return nil
}

// Listen starts the command that configure gives for a free port. If that fails, it
// closes the daemon.
func (d *Daemon) Listen(configure func(port string) (argv []string, err error)) (err error) {
	for range 3 { // another process can take the port first
		var port int
		if port, err = FreePort(); err != nil {
			break
		}
		d.Addr = "127.0.0.1:" + strconv.Itoa(port)
		if d.argv, err = configure(strconv.Itoa(port)); err != nil {
			break
		}
		if err = d.Restart(); err == nil {
			return nil
		}
	}
	d.Close()
	return err
}

// Restart kills the server if it is running, starts it, and waits until it is ready.
func (d *Daemon) Restart() error {
	d.Kill()
	log, err := os.Create(filepath.Join(d.Dir, "server.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd, exited := d.command(d.argv...), make(chan struct{})
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	d.process, d.exited = cmd.Process, exited
	dismiss, err := d.watch()
	go func() {
		_ = cmd.Wait()
		dismiss()
		close(exited)
	}()
	if err == nil {
		err = d.awaitReady()
	}
	if err != nil {
		d.Kill()
		return fmt.Errorf("%s: %w:\n%s", d.argv[0], err, d.Log())
	}
	return nil
}

// watch starts a shell that ends the server and removes its temporary files when its
// input closes, which happens however this process ends.
func (d *Daemon) watch() (dismiss func(), err error) {
	shell := d.command("sh", "-c", `read -r _; kill -"$0" "$1"; sleep 1; rm -rf "$2"`, strconv.Itoa(int(d.kind.Quit)), strconv.Itoa(d.process.Pid), d.temp)
	if _, err = shell.StdinPipe(); err == nil {
		err = shell.Start()
	}
	if err != nil {
		return func() {}, err
	}
	return func() {
		_ = shell.Process.Kill()
		_ = shell.Wait()
	}, nil
}

// awaitReady reads the server's own log, since a connection to the port could
// have reached another server.
func (d *Daemon) awaitReady() error {
	for timeout := time.After(2 * time.Minute); !d.kind.Ready.MatchString(d.Log()); {
		select {
		case <-time.After(5 * time.Millisecond):
		case <-d.exited:
			return errors.New("it exited")
		case <-timeout:
			return errors.New("it did not get ready")
		}
	}
	return nil
}

// Log returns what the server has logged since it last started.
func (d *Daemon) Log() string {
	log, _ := os.ReadFile(filepath.Join(d.Dir, "server.log"))
	return string(log)
}

// Signal sends the server a signal, such as SIGSTOP.
func (d *Daemon) Signal(sig os.Signal) error { return d.process.Signal(sig) }

// End signals the server if it is running, and waits until it is gone.
func (d *Daemon) End(sig os.Signal) {
	if d.process != nil {
		_ = d.Signal(sig)
		<-d.exited
	}
}

// Kill ends the server without warning.
func (d *Daemon) Kill() { d.End(d.kind.Quit) }

// Close kills the server and removes its temporary files.
func (d *Daemon) Close() {
	d.Kill()
	_ = os.RemoveAll(d.temp)
}
