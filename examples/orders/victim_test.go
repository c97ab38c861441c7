//go:build slow

package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/oapi-idempotency/oapi-idempotency/internal/testkit/pgtest"
)

// TestMain lets the test binary be a server of the shop, which is killed at the point KILL_AT.
func TestMain(m *testing.M) {
	point, serves := os.LookupEnv("KILL_AT")
	if !serves {
		os.Exit(pgtest.Main(m))
	}
	if err := serveUntil(point); err != nil {
		log.Fatal(err)
	}
}

func serveUntil(point string) error {
	flag.Parse()
	ctx, stop := context.WithCancel(context.Background())
	go func() { _, _ = io.Copy(io.Discard, os.Stdin); stop() }()
	config, err := pgxpool.ParseConfig(os.Getenv("DATABASE_URL"))
	if err != nil {
		return err
	}
	config.ConnConfig.Tracer = &killer{point: point, doing: map[*pgx.Conn]string{}}
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	return serve(ctx, pool, announcing{listener, sync.OnceFunc(func() { fmt.Println(listener.Addr()) })})
}

// announcing prints its address once the server is up.
type announcing struct {
	net.Listener
	announce func()
}

func (a announcing) Accept() (net.Conn, error) {
	a.announce()
	return a.Listener.Accept()
}

// A killer watches the program's statements. Its point is before or after the commit of a
// transaction, which is named for what it writes and for who writes it: "before handler:settle".
type killer struct {
	point string

	mu      sync.Mutex
	doing   map[*pgx.Conn]string // in the open transaction
	commits int                  // of handlers
}

// ofHandler are the transactions that a handler commits for a new order.
var ofHandler = []string{"reserve", "key", "charge", "settle", "end"}

type passing struct{}

func (k *killer) TraceQueryStart(ctx context.Context, conn *pgx.Conn, query pgx.TraceQueryStartData) context.Context {
	k.mu.Lock()
	defer k.mu.Unlock()
	switch {
	case strings.Contains(query.SQL, "UPDATE orders"):
		k.doing[conn] = "worker:settle"
	case strings.Contains(query.SQL, "INSERT INTO notices"):
		k.doing[conn] = "worker:notice"
	case strings.EqualFold(query.SQL, "rollback"):
		delete(k.doing, conn)
	case strings.EqualFold(query.SQL, "commit"):
		name := k.doing[conn]
		delete(k.doing, conn)
		if ctx.Value(http.ServerContextKey) != nil {
			name = "handler:" + ofHandler[k.commits%len(ofHandler)]
			k.commits++
		}
		k.pass("before " + name)
		return context.WithValue(ctx, passing{}, name)
	}
	return ctx
}

func (k *killer) TraceQueryEnd(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryEndData) {
	if name, ok := ctx.Value(passing{}).(string); ok {
		k.pass("after " + name)
	}
}

// TraceBatchStart sees the commit of a step, which is the last statement of a batch.
func (k *killer) TraceBatchStart(ctx context.Context, conn *pgx.Conn, data pgx.TraceBatchStartData) context.Context {
	queued := data.Batch.QueuedQueries
	return k.TraceQueryStart(ctx, conn, pgx.TraceQueryStartData{SQL: queued[len(queued)-1].SQL})
}

func (k *killer) TraceBatchEnd(ctx context.Context, conn *pgx.Conn, _ pgx.TraceBatchEndData) {
	k.TraceQueryEnd(ctx, conn, pgx.TraceQueryEndData{})
}

func (*killer) TraceBatchQuery(context.Context, *pgx.Conn, pgx.TraceBatchQueryData) {}

func (k *killer) pass(point string) {
	if point == k.point {
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
}
