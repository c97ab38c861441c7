//go:build slow

package pgstore_test

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/internal/testkit/pgtest"
	"github.com/oapi-idempotency/oapi-idempotency/store"
	"github.com/oapi-idempotency/oapi-idempotency/store/pgstore"
)

const callers = 64

// sluggish returns a store whose statements take long enough for calls to gather.
func sluggish(t *testing.T, db pgtest.Database, cfg pgstore.Config) *pgstore.Store {
	s := open(t, db.Pool(t), cfg)
	exec(t, db, `CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.02); RETURN NULL; END';
		CREATE TRIGGER dawdle BEFORE INSERT ON idempotency_records EXECUTE FUNCTION dawdle()`)
	return s
}

func TestConcurrentCallersShareACommit(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	s := sluggish(t, db, patient)
	together(callers, func(int) { assert.NoError(t, claimAndSave(t.Context(), s, attempt(), nil)) })
	pool := db.Pool(t)
	require.Equal(t, callers, count(t, pool, "SELECT count(*) FROM idempotency_records WHERE state = 'done'"))
	require.Less(t, count(t, pool, "SELECT count(DISTINCT xmin::text) FROM idempotency_records"), callers/2)
}

func TestAClaimThatLosesWritesAndLocksNothing(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	s, pool := sluggish(t, db, patient), db.Pool(t)
	held := []store.Attempt{claimed(t, s, attempt()), claimed(t, s, attempt())}
	require.NoError(t, s.Save(t.Context(), held[0], []byte("first")))
	const stamp = "SELECT sum(xmin::text::bigint + xmax::text::bigint)::bigint FROM idempotency_records"
	before := count(t, pool, stamp)
	for _, n := range []int{1, 2, callers} {
		together(n, func(i int) {
			record, err := s.Claim(t.Context(), rival(held[i%2]))
			assert.NoError(t, err)
			assert.Equal(t, held[i%2].Owner, record.Owner)
		})
	}
	require.Equal(t, before, count(t, pool, stamp))
}

func TestEachCallerGetsItsOwnAnswerWhateverItsSize(t *testing.T) {
	t.Parallel()
	s := sluggish(t, newDatabase(t), patient)
	together(callers, func(i int) {
		a, answer := attempt(), bytes.Repeat([]byte{byte(i)}, []int{1, 4096, 4097, 100_000}[i%4])
		if i == 0 {
			answer = make([]byte, 1<<20)
		}
		assert.NoError(t, claimAndSave(t.Context(), s, a, answer))
		held, err := s.Claim(t.Context(), rival(a))
		assert.NoError(t, err)
		assert.True(t, bytes.Equal(answer, held.Answer), "caller %d", i)
	})
}

func TestACallThatIsRejectedFailsAlone(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	s := sluggish(t, db, patient)
	exec(t, db, "ALTER TABLE idempotency_records ADD CONSTRAINT "+db.Name+" CHECK (answer <> 'bad')")
	const bad = 4
	together(callers, func(i int) {
		if i%(callers/bad) == 7 {
			assert.ErrorContains(t, s.Save(t.Context(), attempt(), []byte("bad")), "check constraint")
		} else {
			assert.NoError(t, s.Save(t.Context(), attempt(), []byte("good")))
		}
	})
	require.Equal(t, callers-bad, count(t, db.Pool(t), "SELECT count(*) FROM idempotency_records"))
	require.Greater(t, strings.Count(pgtest.Shared(t).Log(), `check constraint "`+db.Name), bad, "some were rejected in company")
}

func TestAnImpatientCallerOrOddTextFailsNobodyElse(t *testing.T) {
	t.Parallel()
	s := sluggish(t, newDatabase(t), patient)
	together(callers, func(i int) {
		a := attempt()
		a.Origin.RequestID = "\x00\xff'\\"
		if i%2 == 0 {
			ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i)*time.Millisecond)
			defer cancel()
			_, _ = s.Claim(ctx, a)
			return
		}
		_, err := s.Claim(t.Context(), a)
		assert.NoError(t, err)
		held, err := s.Inspect(t.Context(), a.Key)
		assert.NoError(t, err)
		assert.Equal(t, a.Origin.RequestID, held.Origin.RequestID)
	})
}

func TestACallWhoseRowIsLockedWaitsAlone(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	s := sluggish(t, db, pgstore.Config{Timeout: 5 * time.Second, MaxConns: 1})
	stuck, saved := claimed(t, s, attempt()), make(chan error, 1)
	release := hold(t, db.Pool(t), "SELECT FROM idempotency_records FOR UPDATE")
	together(4, func(i int) {
		if i == 2 {
			go func() { saved <- s.Save(t.Context(), stuck, nil) }()
		}
		assert.NoError(t, s.Save(t.Context(), attempt(), nil))
	})
	require.Empty(t, saved)
	release()
	require.NoError(t, <-saved)
}

func TestServersThatFightOverKeysNeitherDeadlockNorShareOne(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	servers := []*pgstore.Store{open(t, db.Pool(t), patient), open(t, db.Pool(t), patient), sluggish(t, db, patient)} // which slows all three
	var keys [8]struct {
		store.Attempt
		holders atomic.Int32
	}
	for i := range keys {
		keys[i].Attempt = attempt()
	}
	var wins atomic.Int32
	together(callers, func(i int) {
		for round := range 8 {
			s, key := servers[i%len(servers)], &keys[(i+round*i/3)%len(keys)]
			a := rival(key.Attempt)
			held, err := s.Claim(t.Context(), a)
			if assert.NoError(t, err) && held.Owner == a.Owner {
				wins.Add(1)
				assert.EqualValues(t, 1, key.holders.Add(1))
				err = s.Renew(t.Context(), a)
				key.holders.Add(-1)
				assert.NoError(t, errors.Join(err, s.Release(t.Context(), a)))
			}
		}
	})
	require.Greater(t, int(wins.Load()), len(keys))
	require.NotContains(t, pgtest.Shared(t).Log(), "deadlock detected")
}
