//go:build slow

package once_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/internal/core/attempt"
	"github.com/oapi-idempotency/oapi-idempotency/once"
	"github.com/oapi-idempotency/oapi-idempotency/once/sqlonce"
	"github.com/oapi-idempotency/oapi-idempotency/plugin/idemtest"
)

func TestLocks(t *testing.T) {
	tests := bothWays(map[string]func(*testing.T, *bank, runner){
		"an open step holds up no other key":   openStepHoldsUpNoOtherKey,
		"nor does one that followed a failure": successorHoldsUpNoOtherKey,
		"a sweep passes over a row in use":     sweepPassesOverARowInUse,
		"a stalled attempt is evicted":         stalledAttemptIsEvicted,
		"only the key's holder evicts":         loserEvictsNobody,
	})
	tests["a failed step holds up no other key"] = failedStepHoldsUpNoOtherKey
	tests["different keys never conflict"] = differentKeysNeverConflict
	tests["a request does not evict itself"] = requestDoesNotEvictItself
	tests["a deadlock in the function is retried"] = deadlockIsRetried
	eachTarget(t, isServer, tests)
}

// othersPass checks that keys all over the table get through while something is
// open. One that waited would do so until the deadline.
func (b *bank) othersPass() {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.t.Context(), 20*time.Second)
	defer cancel()
	for i := range 6 {
		_, err := b.do(idemtest.Attempt{Key: fmt.Sprint("other ", i)}.Context(ctx), "pay", record)
		require.NoError(b.t, err)
	}
}

func openStepHoldsUpNoOtherKey(t *testing.T, b *bank, run runner) {
	finish := b.hold(b.attempt("k"), run, record)
	b.othersPass()
	require.NoError(t, finish(nil).err)
}

// InnoDB hands a lock on the gap to whoever waited for an insert that is rolled back.
func successorHoldsUpNoOtherKey(t *testing.T, b *bank, run runner) {
	if b.dialect == sqlonce.MySQL && strings.Contains(t.Name(), "/In/") {
		return // only a new transaction is rid of that lock, and In cannot begin one
	}
	fail := b.hold(b.attempt("k"), run, record)
	failed := background(func() (int, error) {
		<-time.After(100 * time.Millisecond) // a step tells by the clock that it has waited
		return 0, fail(assert.AnError).err
	})
	finish := b.hold(b.attempt("k"), run, record)
	<-failed
	b.othersPass()
	require.NoError(t, finish(nil).err)
}

func failedStepHoldsUpNoOtherKey(t *testing.T, b *bank) {
	tx := b.open()
	_, err := b.in(b.attempt("k"), tx, "pay", func(context.Context, querier) (int, error) { return 0, errDeclined })
	require.ErrorIs(t, err, errDeclined)
	b.othersPass()
	require.NoError(t, tx.commit(t.Context()))
}

// A conflict would show as an error here, since nothing runs the transaction again.
func differentKeysNeverConflict(t *testing.T, b *bank) {
	const each = 8
	b.insertExpired(50)
	var crowd sync.WaitGroup
	crowd.Go(func() {
		_, err := b.Sweep(t.Context())
		assert.NoError(t, err)
	})
	for worker := range workers {
		crowd.Go(func() {
			for i := range each {
				ctx := b.attempt(fmt.Sprint(worker, "/", i))
				for _, name := range []string{"first", "second"} {
					tx, err := b.begin(ctx, b.level)
					if !assert.NoError(t, err) {
						return
					}
					_, err = b.in(ctx, tx, name, record)
					if assert.NoError(t, err) {
						assert.NoError(t, tx.commit(ctx))
					}
					tx.rollback()
				}
			}
		})
	}
	crowd.Wait()
	assert.Equal(t, workers*each*2, b.count("payments"))
}

func sweepPassesOverARowInUse(t *testing.T, b *bank, run runner) {
	_, err := run(b.at("yesterday's", -48, -24), "pay", record)
	require.NoError(t, err)
	b.insertExpired(3)
	finish := b.hold(b.attempt("k"), run, record)
	swept, err := b.Sweep(t.Context())
	require.NoError(t, err)
	assert.GreaterOrEqual(t, swept, 3) // in InnoDB, In has not locked the key's row yet
	require.NoError(t, finish(nil).err)
	_, err = run(b.attempt("k"), "pay", b.never)
	require.NoError(t, err)
}

const impatient = 100 * time.Millisecond

func stalledAttemptIsEvicted(t *testing.T, b *bank, run runner) {
	bystander := b.hold(b.attempt("another"), run, record)
	wake := b.hold(b.attempt("k"), run, pay)
	b.configure(sqlonce.Config{Patience: impatient})
	for tries := 1; ; tries++ { // as a client does after inFlight
		id, err := run(b.attempt("k"), "pay", pay)
		if err == nil {
			late := wake(nil)
			assert.True(t, late.err != nil || late.id == id, "it fails, or looks the step up")
			break
		}
		require.ErrorIs(t, err, once.ErrOverruled)
		require.Less(t, tries, 20)
	}
	require.NoError(t, bystander(nil).err)
	assert.Equal(t, 2, b.count("payments"))
}

func loserEvictsNobody(t *testing.T, b *bank, run runner) {
	finish := b.hold(b.attempt("k"), run, pay)
	b.configure(sqlonce.Config{Patience: impatient})
	loser := idemtest.Attempt{Key: "k", Lost: true}.Context(t.Context())
	_, err := run(loser, "pay", b.never)
	require.ErrorIs(t, err, once.ErrOverruled)
	assert.Equal(t, attempt.Lost, finding(loser))
	require.NoError(t, finish(nil).err)
}

func requestDoesNotEvictItself(t *testing.T, b *bank) {
	ctx, tx := b.attempt("k"), b.open()
	_, err := b.in(ctx, tx, "first", record)
	require.NoError(t, err)
	patient := b.steps
	b.configure(sqlonce.Config{Patience: impatient})
	_, err = b.do(ctx, "second", b.never)
	require.ErrorContains(t, err, "this request's own transaction")
	require.NoError(t, tx.commit(ctx))
	_, err = patient.do(ctx, "second", record)
	require.NoError(t, err)
	assert.False(t, b.trail(ctx).Missed)
}

func deadlockIsRetried(t *testing.T, b *bank) {
	b.must(`INSERT INTO wallet VALUES (2, 100)`)
	var both, transfers sync.WaitGroup
	var calls atomic.Int32
	both.Add(2)
	for from, to := range map[int]int{1: 2, 2: 1} {
		meet := sync.OnceFunc(func() { both.Done(); both.Wait() })
		transfers.Go(func() {
			_, err := b.do(b.attempt(fmt.Sprint(from)), "transfer", func(ctx context.Context, q querier) (int, error) {
				calls.Add(1)
				if b.dialect == sqlonce.Postgres {
					assert.NoError(t, q.exec(ctx, `SET LOCAL deadlock_timeout = 20`))
				}
				err := q.exec(ctx, fmt.Sprintf(`UPDATE wallet SET balance = balance - %d WHERE id = %[1]d`, from))
				if meet(); err != nil {
					return 0, err
				}
				return 0, q.exec(ctx, fmt.Sprintf(`UPDATE wallet SET balance = balance + %d WHERE id = %d`, from, to))
			})
			assert.NoError(t, err)
		})
	}
	transfers.Wait()
	assert.Greater(t, int(calls.Load()), 2)
	assert.Equal(t, 2, b.count(`wallet WHERE id = 1 AND balance = 101 OR id = 2 AND balance = 99`))
}
