package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/oapi-idempotency/oapi-idempotency/internal/redistest"
)

// A rig owns the processes of a run.
type rig struct {
	dir     string
	closers []func()
}

func newRig() (*rig, error) {
	dir, err := os.MkdirTemp("", "bench")
	return &rig{dir: dir, closers: []func(){func() { _ = os.RemoveAll(dir) }}}, err
}

func (r *rig) close() {
	for _, closer := range slices.Backward(r.closers) {
		closer()
	}
}

func (r *rig) startRedis() (*redis.Client, error) {
	p, err := redistest.Launch("redis-server", r.dir)
	if err != nil {
		return nil, err
	}
	client := redis.NewClient(&redis.Options{Addr: p.Addr})
	r.closers = append(r.closers, p.Kill, func() { _ = client.Close() })
	return client, nil
}

func usedMemory(rdb *redis.Client) (float64, error) {
	return strconv.ParseFloat(rdb.InfoMap(context.Background(), "memory").Item("Memory", "used_memory"), 64)
}

// A server is a contender's process.
type server struct {
	contender contender
	addr      string
	stdin     io.WriteCloser
	stdout    io.Reader
}

func (r *rig) startServer(c contender, redisAddr string) (*server, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	s, cmd := &server{contender: c}, exec.Command(self)
	cmd.Env, cmd.Stderr = append(os.Environ(), contenderVariable+"="+string(c), redisVariable+"="+redisAddr), os.Stderr
	if s.stdin, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if s.stdout, err = cmd.StdoutPipe(); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	r.closers = append(r.closers, func() {
		_ = s.stdin.Close()
		_ = cmd.Wait()
	})
	_, err = fmt.Fscanln(s.stdout, &s.addr)
	return s, err
}

type counters struct{ runs, allocations int }

func (s *server) counters() (c counters, err error) {
	if _, err = fmt.Fprintln(s.stdin); err == nil {
		_, err = fmt.Fscanln(s.stdout, &c.runs, &c.allocations)
	}
	return c, err
}
