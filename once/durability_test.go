//go:build slow

package once_test

import (
	"context"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/internal/testkit/pgtest"
	"github.com/oapi-idempotency/oapi-idempotency/once"
	"github.com/oapi-idempotency/oapi-idempotency/once/sqlonce"
)

func TestStepIsFlushedWhateverTheSessionSays(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t, "synchronous_commit=off", "wal_writer_delay=10s")
	db := server.Database(t)
	for i, w := range []way{byDo, byIn} {
		b := plainBank(t, openPgx(t, db))
		_, err := w(b, b.attempt(newName()), "pay", func(ctx context.Context, q querier) (int, error) {
			assert.NoError(t, q.exec(ctx, `SET LOCAL synchronous_commit = off`))
			return insert(ctx, q)
		})
		require.NoError(t, err)
		server.Crash()
		require.NoError(t, server.Restart())
		assert.Equal(t, i+1, plainBank(t, openPgx(t, db)).count("payments"))
	}
}

// openCancelling is a pool that has the server cancel a statement, and awaits its answer.
func openCancelling(t testing.TB, db pgtest.Database, _ ...string) pool {
	cfg, err := pgxpool.ParseConfig(db.URL())
	require.NoError(t, err)
	cfg.ConnConfig.BuildContextWatcherHandler = func(conn *pgconn.PgConn) ctxwatch.Handler {
		return &pgconn.CancelRequestContextWatcherHandler{Conn: conn, DeadlineDelay: time.Minute}
	}
	p, err := pgxpool.NewWithConfig(t.Context(), cfg)
	require.NoError(t, err)
	t.Cleanup(p.Close)
	return pgxPool{pgxQuerier{p}, p}
}

// The standby that the server waits for is away, so no step is on it.
func TestStepIsNotDoneBeforeItsStandbyHasIt(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	db := server.Database(t)
	watcher := plainBank(t, openPgx(t, db))
	standbys := func(names string) {
		watcher.must(`ALTER SYSTEM SET synchronous_standby_names = '`+names+`'`, `SELECT pg_reload_conf()`)
	}
	waiters := func(n int) {
		require.Eventually(t, func() bool { return watcher.count(`pg_stat_activity WHERE wait_event = 'SyncRep'`) == n }, time.Minute, time.Millisecond)
	}
	standbys("away")
	require.NoError(t, server.Restart())
	require.Eventually(t, func() bool { return watcher.exec(t.Context(), `SELECT`) == nil }, time.Minute, time.Millisecond)
	var steps []<-chan result
	for i, open := range []opener{openPgx, openCancelling, openStdlib} {
		b := plainBank(t, open(t, db))
		ctx, leave := context.WithCancel(b.attempt(newName()))
		step := background(func() (int, error) { return b.do(ctx, "pay", insert) })
		waiters(i + 1)
		leave()
		require.Eventually(t, func() bool { return watcher.count("payments") == i+1 }, time.Minute, time.Millisecond, "the cancelled commit is visible")
		waiters(i + 1)
		b.waits(step)
		steps = append(steps, step)
	}
	for _, mode := range []string{"cache_statement", "exec", "simple_protocol"} {
		b := plainBank(t, openPgx(t, db, "default_query_exec_mode="+mode))
		step := background(func() (int, error) { return b.do(b.attempt(newName()), "pay", insert) })
		steps = append(steps, step)
		waiters(len(steps))
		watcher.must(`SELECT pg_cancel_backend((SELECT pid FROM pg_stat_activity WHERE wait_event = 'SyncRep' ORDER BY query_start DESC LIMIT 1))`)
		require.Eventually(t, func() bool { return watcher.count("payments") == len(steps) }, time.Minute, time.Millisecond, "and so is one that an operator cancels")
		waiters(len(steps))
		b.waits(step)
	}

	standbys("")
	for _, step := range steps {
		require.NoError(t, (<-step).err)
	}
}

func TestRerunIsNotGivenWhatTheStandbyMayLack(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	db := server.Database(t)
	b := plainBank(t, openPgx(t, db))
	_, err := b.do(b.attempt("k"), "pay", insert)
	require.NoError(t, err)
	b.must(`ALTER SYSTEM SET synchronous_standby_names = 'away'`)
	require.NoError(t, server.Restart())

	b = plainBank(t, openPgx(t, db))
	b.configure(sqlonce.Config{Patience: impatient})
	ctx, leave := context.WithTimeout(b.attempt("k"), time.Second)
	defer leave()
	_, err = b.do(ctx, "pay", b.never)
	require.ErrorIs(t, err, once.ErrOverruled)
}
