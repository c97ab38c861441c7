package once_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/internal/core/attempt"
	"github.com/oapi-idempotency/oapi-idempotency/once"
	"github.com/oapi-idempotency/oapi-idempotency/plugin/idemtest"
)

// workers is how many steps run at once in a crowd.
const workers = 6

func TestSteps(t *testing.T) {
	eachTarget(t, anyTarget, bothWays(map[string]func(*testing.T, *bank, runner){
		"a rerun resumes":                            rerunResumes,
		"a rerun waits for the first attempt":        rerunWaits,
		"a rerun runs if the first rolls back":       rerunRunsAfterARollback,
		"a rerun that stops short stores no failure": rerunThatStopsShort,
		"a crowd has one effect":                     crowdHasOneEffect,
		"another request is reused":                  anotherRequestIsReused,
		"an attempt that lost its key stops":         lostAttemptCommitsNothing,
		"a failure or a panic leaves nothing":        failureLeavesNothing,
		"a name is used once":                        nameIsUsedOnce,
		"an expired row is absent":                   expiredRowIsAbsent,
		"a row lasts as long as its key":             rowLastsAsLongAsItsKey,
		"without a key it is a transaction":          keylessStepIsATransaction,
		"a damaged row is never a second effect":     damagedRowIsAnError,
	}))
}

func rerunResumes(t *testing.T, b *bank, run runner) {
	names, ids := []string{"reserve", `it's "é" \ %s ? $1`, "\x00", "Reserve"}, map[string]int{}
	for reached := range names {
		ctx := b.attempt("k")
		for _, name := range names[:reached] {
			id, err := run(ctx, name, b.never)
			require.NoError(t, err)
			assert.Equal(t, ids[name], id)
		}
		id, err := run(ctx, names[reached], record)
		require.NoError(t, err)
		ids[names[reached]] = id
	}
	assert.Equal(t, len(names), b.count("payments"))
}

func rerunThatStopsShort(t *testing.T, b *bank, run runner) {
	names := []string{"reserve", "pay"}
	after := func(names ...string) attempt.Trail {
		ctx := b.attempt("k")
		for _, name := range names {
			_, err := run(ctx, name, record)
			require.NoError(t, err)
		}
		return b.trail(ctx)
	}
	assert.Zero(t, after(), "the key has no steps")
	assert.False(t, after(names...).Missed, "it has committed every step")
	assert.Equal(t, known, after(names...), "it was given every step")
	assert.Equal(t, missed, after(names[0]))
	assert.Equal(t, missed, after())
	assert.Equal(t, attempt.Trail{Foreign: true}, b.trail(idemtest.Attempt{Key: "k", Request: "another"}.Context(t.Context())))
}

func rerunWaits(t *testing.T, b *bank, run runner) {
	for _, key := range []string{"new", "has a step"} {
		ctx, later := b.attempt(key), b.attempt(key)
		for _, ctx := range []context.Context{ctx, later} {
			if key == "has a step" {
				_, err := run(ctx, "earlier", record)
				require.NoError(t, err)
			}
		}
		finish := b.hold(ctx, run, record)
		rerun := background(func() (int, error) { return run(later, "pay", b.never) })
		b.waits(rerun)
		first := finish(nil)
		require.NoError(t, first.err)
		assert.Equal(t, first, <-rerun)
	}
}

func rerunRunsAfterARollback(t *testing.T, b *bank, run runner) {
	finish := b.hold(b.attempt("k"), run, pay)
	one := background(func() (int, error) { return run(b.attempt("k"), "pay", pay) })
	other := background(func() (int, error) { return run(b.attempt("k"), "pay", pay) })
	b.waits(one)
	require.ErrorIs(t, finish(assert.AnError).err, assert.AnError)
	rerun := <-one
	require.NoError(t, rerun.err)
	assert.Equal(t, rerun, <-other)
	assert.Equal(t, 1, b.count("payments"))
}

func crowdHasOneEffect(t *testing.T, b *bank, run runner) {
	var results [workers]result
	var crowd sync.WaitGroup
	for i := range results {
		crowd.Go(func() { results[i].id, results[i].err = run(b.attempt("k"), "pay", pay) })
	}
	crowd.Wait()
	for _, r := range results {
		assert.Equal(t, result{id: results[0].id}, r)
	}
	_, err := run(b.attempt("another"), "pay", pay)
	require.ErrorIs(t, err, errDeclined)
	assert.Equal(t, 1, b.count("payments"))
}

func anotherRequestIsReused(t *testing.T, b *bank, run runner) {
	first, err := run(b.attempt("k"), "pay", record)
	require.NoError(t, err)
	for _, name := range []string{"pay", "a step of another operation"} {
		ctx := idemtest.Attempt{Key: "k", Request: "another amount"}.Context(t.Context())
		_, err = run(ctx, name, b.never)
		require.ErrorIs(t, err, once.ErrOverruled)
		assert.Equal(t, attempt.Reused, finding(ctx))
		_, err = run(ctx, "make up for it", b.never)
		require.ErrorIs(t, err, once.ErrOverruled)
	}
	again, err := run(b.attempt("k"), "pay", b.never)
	require.NoError(t, err)
	assert.Equal(t, first, again)
}

type silentStore struct{}

func (silentStore) Confirm(context.Context) error { return errors.New("the store does not answer") }

func lostAttemptCommitsNothing(t *testing.T, b *bank, run runner) {
	lost, unsure := idemtest.Attempt{Key: "k", Lost: true}.Context(t.Context()), b.attempt("k")
	attempt.From(unsure).Lease = silentStore{}
	for want, ctx := range map[attempt.Finding]context.Context{attempt.Lost: lost, attempt.InDoubt: unsure} {
		_, err := run(ctx, "pay", pay)
		require.ErrorIs(t, err, once.ErrOverruled)
		assert.Equal(t, want, finding(ctx))
	}
	assert.Zero(t, b.count("payments")+b.count("idempotency_steps"))

	_, err := run(b.attempt("k"), "pay", pay)
	require.NoError(t, err)
	id, err := run(idemtest.Attempt{Key: "k", Lost: true}.Context(t.Context()), "pay", b.never)
	require.ErrorIs(t, err, once.ErrOverruled)
	assert.Zero(t, id, "nor is it given a result")
}

func failureLeavesNothing(t *testing.T, b *bank, run runner) {
	ctx := b.attempt("k")
	_, err := run(ctx, "pay", func(ctx context.Context, q querier) (int, error) {
		_, err := pay(ctx, q)
		assert.NoError(t, err)
		return 1, assert.AnError
	})
	assert.Same(t, assert.AnError, err)
	assert.PanicsWithValue(t, "oops", func() {
		_, _ = run(ctx, "pay", func(ctx context.Context, q querier) (int, error) {
			_, err := pay(ctx, q)
			assert.NoError(t, err)
			panic("oops")
		})
	})
	assert.Zero(t, b.count("payments")+b.count("idempotency_steps"))
	assert.Zero(t, b.trail(ctx), "the handler's own answer stands")

	_, err = run(idemtest.Attempt{Key: "k", Request: "corrected"}.Context(t.Context()), "pay", pay)
	require.NoError(t, err)
}

func nameIsUsedOnce(t *testing.T, b *bank, run runner) {
	for range 2 { // a rerun has the same bug, and must not hide it
		ctx := b.attempt("k")
		_, err := run(ctx, "pay", record)
		require.NoError(t, err)
		_, err = run(ctx, "pay", b.never)
		require.ErrorContains(t, err, `step "pay": this request has already used the name`)
	}
	assert.Equal(t, 1, b.count("payments"))
}

// at returns an attempt that begins so many hours from now, with a key that ends so many from now.
func (b *bank) at(request string, started, expires int) context.Context {
	hour := func(n int) time.Time { return epoch.Add(time.Duration(n) * time.Hour) }
	return idemtest.Attempt{Key: "k", Request: request, Started: hour(started), Expires: hour(expires)}.Context(b.t.Context())
}

var epoch = time.Now()

func expiredRowIsAbsent(t *testing.T, b *bank, run runner) {
	const century = 100 * 365 * 24
	for _, fresh := range []struct {
		request string
		hour    int
	}{{"a", 0}, {"a", 24}, {"b", 48}, {"b", century}} {
		before := b.count("payments")
		for _, hour := range []int{0, 23, 25} { // the last took over just as the key ended
			ctx := b.at(fresh.request, fresh.hour+hour, fresh.hour+24)
			for _, name := range []string{"first", "second"} {
				_, err := run(ctx, name, record)
				require.NoError(t, err)
			}
		}
		assert.Equal(t, before+2, b.count("payments"), fresh)
	}
}

// A key that a 500 has freed gets a new life from its retry.
func rowLastsAsLongAsItsKey(t *testing.T, b *bank, run runner) {
	for _, ctx := range []context.Context{b.at("a", 0, 24), b.at("a", 23, 47), b.at("a", 30, 31), b.at("a", 46, 70)} {
		_, err := run(ctx, "pay", record)
		require.NoError(t, err)
	}
	assert.Equal(t, 1, b.count("payments"))
}

func keylessStepIsATransaction(t *testing.T, b *bank, run runner) {
	for range 2 {
		id, err := run(b.unkeyed(), "pay", record)
		require.NoError(t, err)
		assert.NotZero(t, id)
	}
	_, err := run(b.unkeyed(), "pay", func(ctx context.Context, q querier) (int, error) {
		_, err := record(ctx, q)
		return 0, errors.Join(err, errDeclined)
	})
	require.ErrorIs(t, err, errDeclined)
	assert.Equal(t, 2, b.count("payments"))
	assert.Zero(t, b.count("idempotency_steps"))
}

func damagedRowIsAnError(t *testing.T, b *bank, run runner) {
	_, err := run(b.attempt("k"), "pay", record)
	require.NoError(t, err)
	for row, cause := range map[string]string{
		`{"version":1,"steps":{"pay":{"result":"text"}}}`: "has committed, but its stored result cannot be given: it does not decode as int",
		`{"version":1,"steps":{"pay":{}}}`:                "has committed, but its stored result cannot be given: it does not decode as int",
		`{"version":3,"steps":[]}`:                        "has format 3, and this release reads up to 2",
		`{"version":2,"pages":1}`:                         "its row is damaged",
		`{"version":1,"steps":{"pay":`:                    "its row is damaged",
		`{}`:                                              "its row is damaged",
	} {
		b.must(`UPDATE idempotency_steps SET steps = '` + row + `'`)
		ctx := b.attempt("k")
		_, err := run(ctx, "pay", b.never)
		require.ErrorContains(t, err, cause, row)
		trail, err := b.Trail(ctx, attempt.From(ctx))
		assert.True(t, err != nil || trail.Missed, "a failure must not be stored over %s", row)
	}
}
