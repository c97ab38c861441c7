//go:build slow

package pgstore_test

import (
	"context"
	"crypto/rand"
	"log"
	mathrand "math/rand/v2"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/oapi-idempotency/oapi-idempotency/internal/testkit/pgtest"
	"github.com/oapi-idempotency/oapi-idempotency/store"
	"github.com/oapi-idempotency/oapi-idempotency/store/pgstore"
)

func TestMain(m *testing.M) {
	code := pgtest.Main(m)
	if err := goleak.Find(); err != nil && code == 0 {
		log.Fatal(err)
	}
	os.Exit(code)
}

const patience, poll = time.Minute, 10 * time.Millisecond

// patient keeps a busy machine from timing a call out.
var patient = pgstore.Config{Timeout: 20 * time.Second}

func newDatabase(t *testing.T) pgtest.Database {
	t.Helper()
	return pgtest.Shared(t).Database(t)
}

func open(t testing.TB, pool *pgxpool.Pool, cfg pgstore.Config) *pgstore.Store {
	t.Helper()
	s, err := pgstore.New(t.Context(), pool, cfg)
	require.NoError(t, err)
	t.Cleanup(s.Close)
	return s
}

// attempt returns an attempt at a key of its own.
func attempt() store.Attempt {
	a := store.Attempt{Owner: store.Owner(mathrand.Uint64()), Expires: time.UnixMilli(time.Now().Add(time.Hour).UnixMilli()), Lease: time.Hour}
	_, _ = rand.Read(a.Key[:])
	return a
}

// rival returns another attempt at a's key.
func rival(a store.Attempt) store.Attempt {
	a.Owner = store.Owner(mathrand.Uint64())
	return a
}

func claimed(t *testing.T, s store.Store, a store.Attempt) store.Attempt {
	t.Helper()
	held, err := s.Claim(t.Context(), a)
	require.NoError(t, err)
	require.Equal(t, a.Owner, held.Owner)
	return a
}

func inspect(t *testing.T, s *pgstore.Store, a store.Attempt) store.Record {
	t.Helper()
	held, err := s.Inspect(t.Context(), a.Key)
	require.NoError(t, err)
	return held
}

// count returns the one number that a query gives.
func count(t *testing.T, pool *pgxpool.Pool, sql string, args ...any) (n int) {
	t.Helper()
	require.NoError(t, pool.QueryRow(t.Context(), sql, args...).Scan(&n))
	return n
}

func exec(t *testing.T, db pgtest.Database, sql string) {
	t.Helper()
	require.NoError(t, db.Exec(t.Context(), sql))
}

// together calls f with each number below n, all at once.
func together(n int, f func(i int)) {
	var calls sync.WaitGroup
	for i := range n {
		calls.Go(func() { f(i) })
	}
	calls.Wait()
}

// hold begins a transaction, runs a statement in it, and leaves it open.
func hold(t *testing.T, pool *pgxpool.Pool, sql string) (release func()) {
	t.Helper()
	tx, err := pool.Begin(t.Context())
	require.NoError(t, err)
	release = func() { _ = tx.Rollback(context.Background()) }
	t.Cleanup(release)
	_, err = tx.Exec(t.Context(), sql)
	require.NoError(t, err)
	return release
}

func claimAndSave(ctx context.Context, s *pgstore.Store, a store.Attempt, answer []byte) error {
	a.Origin = store.Origin{Operation: "createCharge", RequestID: "req_1", Started: time.Now()}
	if _, err := s.Claim(ctx, a); err != nil {
		return err
	}
	return s.Save(ctx, a, answer)
}
