//go:build slow

package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/internal/testkit/child"
	"github.com/oapi-idempotency/oapi-idempotency/internal/testkit/daemon"
	"github.com/oapi-idempotency/oapi-idempotency/internal/testkit/pgtest"
)

// TestMain lets the test binary be a consumer that is killed at the point KILL_AT.
func TestMain(m *testing.M) {
	patience = 2 * time.Second
	point, consumes := os.LookupEnv("KILL_AT")
	if !consumes {
		os.Exit(pgtest.Main(m))
	}
	ctx, stop := context.WithCancel(context.Background())
	go func() { _, _ = io.Copy(io.Discard, os.Stdin); stop() }()
	k := &killer{point: point}
	config := must(pgxpool.ParseConfig(os.Getenv("DATABASE_URL")))
	config.ConnConfig.Tracer = k
	k.Consumer = must(subscribe(ctx, must(nats.Connect(os.Getenv("NATS_URL")))))
	fmt.Println("consuming")
	if err := run(ctx, must(pgxpool.NewWithConfig(ctx, config)), k); err != nil {
		log.Fatal(err)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

// A killer watches the program's statements and acknowledgements.
type killer struct {
	jetstream.Consumer
	point    string
	shipping atomic.Pointer[pgx.Conn]
}

func (k *killer) pass(point string) {
	if point == k.point {
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
}

func (k *killer) TraceQueryStart(ctx context.Context, conn *pgx.Conn, query pgx.TraceQueryStartData) context.Context {
	if strings.HasPrefix(query.SQL, "INSERT INTO shipments") {
		k.shipping.Store(conn)
	}
	return ctx
}

// TraceBatchStart sees the commit, which is in the next batch.
func (k *killer) TraceBatchStart(ctx context.Context, conn *pgx.Conn, _ pgx.TraceBatchStartData) context.Context {
	if k.shipping.Load() == conn {
		k.pass("before the commit")
	}
	return ctx
}

func (k *killer) TraceBatchEnd(_ context.Context, conn *pgx.Conn, _ pgx.TraceBatchEndData) {
	if k.shipping.Load() == conn {
		k.pass("after the commit")
	}
}

func (*killer) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData)     {}
func (*killer) TraceBatchQuery(context.Context, *pgx.Conn, pgx.TraceBatchQueryData) {}

func (k *killer) Consume(handle jetstream.MessageHandler, opts ...jetstream.PullConsumeOpt) (jetstream.ConsumeContext, error) {
	return k.Consumer.Consume(func(m jetstream.Msg) { handle(watched{m, k}) }, opts...)
}

type watched struct {
	jetstream.Msg
	killer *killer
}

func (m watched) Ack() error {
	m.killer.pass("before the acknowledgement")
	return m.Msg.Ack()
}

func startBroker(t *testing.T) (broker *nats.Conn) {
	t.Helper()
	port, err := daemon.FreePort()
	require.NoError(t, err)
	server := exec.CommandContext(t.Context(), "nats-server", "-js", "-sd", t.TempDir(), "-a", "127.0.0.1", "-p", strconv.Itoa(port))
	require.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	require.Eventually(t, func() bool {
		broker, err = nats.Connect(fmt.Sprint("nats://127.0.0.1:", port))
		return err == nil
	}, time.Minute, 20*time.Millisecond)
	t.Cleanup(broker.Close)
	return broker
}

func TestEachOrderShipsOnce(t *testing.T) {
	for point, shippedByThen := range map[string]int{"before the commit": 0, "after the commit": 1, "before the acknowledgement": 1} {
		t.Run("killed "+point, func(t *testing.T) {
			t.Parallel()
			ctx, db, broker := t.Context(), pgtest.Shared(t).Database(t), startBroker(t)
			pool := db.Pool(t)
			consumer, err := subscribe(ctx, broker)
			require.NoError(t, err)
			js, err := jetstream.New(broker)
			require.NoError(t, err)
			publish := func(id, body string) {
				_, err := js.Publish(ctx, "orders.paid", []byte(body), jetstream.WithMsgID(id))
				require.NoError(t, err)
			}
			consume := func(killAt string) *child.Server {
				c, err := child.StartSelf("KILL_AT="+killAt, "DATABASE_URL="+db.URL(), "NATS_URL="+broker.ConnectedUrl())
				require.NoError(t, err)
				t.Cleanup(c.Kill)
				return c
			}
			shipped := func() []string {
				rows, _ := pool.Query(ctx, `SELECT order_id FROM shipments`)
				orders, err := pgx.CollectRows(rows, pgx.RowTo[string])
				require.NoError(t, err)
				return orders
			}

			orders := []string{"A", "B", "C", "D"}
			for _, order := range orders {
				publish("paid-"+order, `{"order": "`+order+`", "item": "tea"}`)
			}
			publish("paid-E", `{"order": "E"}`)
			publish("paid-F", `not JSON`)
			publish("", `{"order": "G", "item": "tea"}`)

			victim := consume(point)
			_, _ = io.Copy(io.Discard, victim.Out)
			require.ErrorContains(t, victim.Close(), "killed")
			require.Len(t, shipped(), shippedByThen)

			survivors := []*child.Server{consume(""), consume("")}
			require.Eventually(t, func() bool {
				info, err := consumer.Info(ctx)
				return err == nil && info.NumPending == 0 && info.NumAckPending == 0
			}, time.Minute, 50*time.Millisecond)
			for _, s := range survivors {
				assert.NoError(t, s.Close())
			}
			assert.ElementsMatch(t, orders, shipped())
		})
	}
}
