package redistest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// patience bounds each wait for servers to agree, and poll is its step.
const patience, poll = time.Minute, 20 * time.Millisecond

// promptSync has a master send its data to a new replica without waiting for more.
var promptSync = []string{"--repl-diskless-sync-delay", "0", "--repl-ping-replica-period", "1"}

// A Deployment is a [SentinelSet] or a [Cluster]. Its failovers return once it is
// whole again, with every replica in step, and must not overlap.
type Deployment interface {
	// Options returns what redis.NewUniversalClient needs to reach it.
	Options() *redis.UniversalOptions
	// Nodes returns the servers that hold data.
	Nodes() []*Process
	// Failover replaces a master in the way that docs/redis.md gives.
	Failover(ctx context.Context) error
	// Crash kills a master, and starts it again once a replica has its place.
	Crash(ctx context.Context) error
	// Kill ends every process.
	Kill()
}

// A Shard is the servers that hold the same keys. Which is their master changes.
type Shard []*Process

// Master waits until exactly one of the servers says that it is a master.
func (s Shard) Master(ctx context.Context) (master *Process, _ error) {
	err := await(ctx, "one master", func() bool {
		masters := slices.DeleteFunc(slices.Clone(s), func(p *Process) bool { return !p.shows(ctx, "role:master", "info", "replication") })
		if len(masters) == 1 {
			master = masters[0]
		}
		return master != nil
	})
	return master, err
}

// without returns the servers other than p.
func (s Shard) without(p *Process) Shard {
	return slices.DeleteFunc(slices.Clone(s), func(other *Process) bool { return other == p })
}

// awaitSync waits until one server is the master, and the others have all it has.
func (s Shard) awaitSync(ctx context.Context) error {
	err := await(ctx, "the replicas to catch up", func() bool {
		master, err := s.Master(ctx)
		if err != nil {
			return false
		}
		client := master.connect()
		defer client.Close()
		// PUBLISH is a write that needs no slot. One connection carries both.
		pipe := client.Pipeline()
		pipe.Publish(ctx, "redistest", "")
		confirmed := pipe.Do(ctx, "wait", len(s)-1, 100)
		_, err = pipe.Exec(ctx)
		return err == nil && confirmed.Val() == int64(len(s)-1)
	})
	if err != nil {
		return fmt.Errorf("%w\n%s", err, s.logs())
	}
	return nil
}

// logs returns the end of each server's log.
func (s Shard) logs() (all string) {
	for _, p := range s {
		log := p.Log()
		all += fmt.Sprintf("%s:\n%s", p.Addr, log[max(len(log)-3000, 0):])
	}
	return all
}

func (s Shard) kill() {
	for _, p := range s {
		p.Kill()
	}
}

// add launches one more server, in a directory of its own under dir. Its
// configuration file, which Sentinel rewrites, starts as config.
func (s *Shard) add(dir, config string, args ...string) (*Process, error) {
	dir, err := os.MkdirTemp(dir, "redis")
	if err != nil {
		return nil, err
	}
	file := dir + "/redis.conf"
	if err := os.WriteFile(file, []byte(config), 0o600); err != nil {
		return nil, err
	}
	p, err := Launch("redis-server", dir, append([]string{file}, args...)...)
	if err == nil {
		*s = append(*s, p)
	}
	return p, err
}

func (s Shard) addrs() (all []string) {
	for _, p := range s {
		all = append(all, p.Addr)
	}
	return all
}

// all reports whether every server's reply to the command has the text.
func (s Shard) all(ctx context.Context, text string, command ...any) bool {
	return !slices.ContainsFunc(s, func(p *Process) bool { return !p.shows(ctx, text, command...) })
}

// Do sends the server one command, on a connection of its own.
func (p *Process) Do(ctx context.Context, command ...any) *redis.Cmd {
	client := p.connect()
	defer client.Close()
	return client.Do(ctx, command...)
}

func (p *Process) shows(ctx context.Context, text string, command ...any) bool {
	reply, err := p.Do(ctx, command...).Result()
	return err == nil && strings.Contains(fmt.Sprint(reply), text)
}

func (p *Process) connect() *redis.Client {
	return redis.NewClient(&redis.Options{Addr: p.Addr, MaxRetries: -1, DialerRetries: 1, DisableIdentity: true})
}

func (p *Process) port() string {
	_, port, _ := net.SplitHostPort(p.Addr)
	return port
}

func await(ctx context.Context, what string, ready func() bool) error {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errors.New("it took too long"))
	defer cancel()
	for !ready() {
		select {
		case <-time.After(poll):
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w", what, context.Cause(ctx))
		}
	}
	return nil
}
