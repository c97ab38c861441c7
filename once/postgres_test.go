//go:build slow

package once_test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/internal/testkit/faultproxy"
	"github.com/oapi-idempotency/oapi-idempotency/internal/testkit/pgtest"
	"github.com/oapi-idempotency/oapi-idempotency/once/sqlonce"
	"github.com/oapi-idempotency/oapi-idempotency/plugin/idemtest"
	"github.com/oapi-idempotency/oapi-idempotency/store"
	"github.com/oapi-idempotency/oapi-idempotency/store/pgstore"
)

// A meter counts the round trips of a pool, as the writes that reach a proxy.
type meter struct {
	*bank
	trips atomic.Int64
}

func newMeter(t testing.TB, db pgtest.Database, open opener) *meter {
	proxy, err := faultproxy.Start(db.Addr)
	require.NoError(t, err)
	t.Cleanup(proxy.Close)
	m := &meter{bank: plainBank(t, open(t, db.Via(proxy.Addr)))}
	proxy.Set(func(context.Context, []byte) faultproxy.Fate { m.trips.Add(1); return faultproxy.Pass })
	return m
}

func plainBank(t testing.TB, p pool) *bank {
	b := &bank{t: t, pool: p, target: target{dialect: sqlonce.Postgres, level: sql.LevelReadCommitted}}
	b.must(`CREATE TABLE IF NOT EXISTS payments (id bigserial PRIMARY KEY)`)
	b.configure(sqlonce.Config{})
	return b
}

// fewest leaves out the trips that prepare a statement, or check an idle connection.
func (m *meter) fewest(transact transaction) int64 {
	fewest := int64(1000)
	for range 10 {
		m.trips.Store(0)
		require.NoError(m.t, transact(m.bank))
		fewest = min(fewest, m.trips.Load())
	}
	return fewest
}

// A transaction inserts one row.
type transaction func(*bank) error

func insert(ctx context.Context, q querier) (int, error) {
	return q.number(ctx, `INSERT INTO payments DEFAULT VALUES RETURNING id`)
}

func plain(b *bank) error {
	tx, err := b.begin(b.t.Context(), b.level)
	if err != nil {
		return err
	}
	defer tx.rollback()
	if _, err := insert(b.t.Context(), tx); err != nil {
		return err
	}
	return tx.commit(b.t.Context())
}

func stepped(w way) transaction {
	return func(b *bank) error {
		_, err := w(b, idemtest.Attempt{Key: rand.Text()}.Context(b.t.Context()), "pay", insert)
		return err
	}
}

// laterStep returns the trips that a step adds if it is not its request's first.
func (m *meter) laterStep() int64 {
	ctx := m.attempt(rand.Text())
	step := func(b *bank) error {
		_, err := b.do(ctx, rand.Text(), insert)
		return err
	}
	require.NoError(m.t, step(m.bank))
	return m.fewest(step) - m.fewest(plain)
}

func TestRoundTripsThatAStepAdds(t *testing.T) {
	db := pgtest.Shared(t).Database(t)
	added := func(open opener, w way) int64 {
		m := newMeter(t, db, open)
		return m.fewest(stepped(w)) - m.fewest(plain)
	}
	assert.Zero(t, added(openPgx, byDo))
	assert.EqualValues(t, 2, added(openPgx, byIn))
	assert.Zero(t, newMeter(t, db, openPgx).laterStep())
	assert.EqualValues(t, 4, added(openStdlib, byDo), "database/sql cannot send the savepoint along")
	assert.EqualValues(t, 4, added(openStdlib, byIn))
}

func TestThousandthStepWritesWhatTheFirstDid(t *testing.T) {
	t.Parallel()
	b := plainBank(t, openPgx(t, pgtest.Start(t, "autovacuum=off").Database(t)))
	ctx := b.attempt("k")
	var logged []int // by each hundred steps
	for range 10 {
		const position = `SELECT (pg_current_wal_insert_lsn() - '0/0')::bigint`
		before, err := b.number(ctx, position)
		require.NoError(t, err)
		for range 100 {
			_, err := b.do(ctx, rand.Text(), insert)
			require.NoError(t, err)
		}
		after, err := b.number(ctx, position)
		require.NoError(t, err)
		logged = append(logged, after-before)
	}
	assert.Less(t, logged[9], logged[0]*5/4)
}

// A tally counts a store's renewals.
type tally struct {
	*pgstore.Store
	renewals atomic.Int32
}

func (s *tally) Renew(ctx context.Context, a store.Attempt) error {
	s.renewals.Add(1)
	return s.Store.Renew(ctx, a)
}

func TestStepChecksItsOwnerInTheStoresDatabase(t *testing.T) {
	t.Parallel()
	db := pgtest.Shared(t).Database(t)
	pool := db.Pool(t)
	records, err := pgstore.New(t.Context(), pool, pgstore.Config{})
	require.NoError(t, err)
	t.Cleanup(records.Close)
	for where, renewals := range map[pgxPool]int32{
		openPgx(t, db).(pgxPool): 0,
		openPgx(t, db, "default_query_exec_mode=simple_protocol").(pgxPool): 0,
		openPgx(t, pgtest.Shared(t).Database(t)).(pgxPool):                  1,
	} {
		b, counted := plainBank(t, where), &tally{Store: records}
		b.must(`DELETE FROM payments`)
		post := newRoute(t, counted, b.face())
		meanwhile := func(change string) int {
			calls := 0
			defer func() { assert.Equal(t, 1, calls) }()
			return post(t.Context(), newName(), func(ctx context.Context) int {
				_, _ = b.do(ctx, "pay", func(ctx context.Context, q querier) (int, error) {
					calls++
					_, err := pool.Exec(ctx, `UPDATE idempotency_records SET `+change+` WHERE state = 'running'`)
					assert.NoError(t, err)
					defer func() { assert.NoError(t, q.exec(ctx, `SET LOCAL ROLE pg_monitor`)) }() // which may use neither table
					return insert(ctx, q)
				})
				return http.StatusCreated
			}).Code
		}
		assert.Equal(t, http.StatusCreated, meanwhile(`owner = owner`))
		assert.Equal(t, renewals, counted.renewals.Swap(0))
		assert.Equal(t, http.StatusCreated, meanwhile(`lease_ends_at = now() + interval '1 second'`))
		assert.EqualValues(t, 1, counted.renewals.Load(), "with little of its lease left, it asks the store")
		assert.Equal(t, http.StatusConflict, meanwhile(`owner = 1`))
		assert.Equal(t, 2, b.count("payments"))
	}
}

// Its connection may be in another request's transaction by then.
func TestTransactionIsClosedAfterItsStep(t *testing.T) {
	b := plainBank(t, openPgx(t, pgtest.Shared(t).Database(t), "pool_max_conns=1"))
	for _, outcome := range []error{nil, errDeclined} {
		var kept querier
		_, err := b.do(b.attempt(newName()), "keep", func(_ context.Context, q querier) (int, error) { kept = q; return 0, outcome })
		require.ErrorIs(t, err, outcome)
		_, err = b.do(b.attempt(newName()), "pay", func(ctx context.Context, _ querier) (int, error) { return insert(ctx, kept) })
		assert.ErrorIs(t, err, pgx.ErrTxClosed)
	}
	assert.Zero(t, b.count("payments"))
}
