package funcplugin_test

import (
	"context"
	"database/sql"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/oapi-idempotency/oapi-idempotency/internal/core/attempt"
	"github.com/oapi-idempotency/oapi-idempotency/once"
	"github.com/oapi-idempotency/oapi-idempotency/once/sqlonce"
	"github.com/oapi-idempotency/oapi-idempotency/plugin/funcplugin"
	"github.com/oapi-idempotency/oapi-idempotency/plugin/idem"
	"github.com/oapi-idempotency/oapi-idempotency/plugin/idemtest"
)

// A ledger has a row for each step that has committed.
type ledger struct {
	db    *sql.DB
	steps *sqlonce.Steps
}

func openLedger(t *testing.T) ledger {
	t.Helper()
	db, err := sql.Open("sqlite", filepath.Join(t.TempDir(), "ledger.db"))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	_, err = db.ExecContext(t.Context(), `CREATE TABLE effects (id INTEGER PRIMARY KEY)`)
	require.NoError(t, err)
	steps, err := sqlonce.New(t.Context(), db, sqlonce.Config{Dialect: sqlonce.SQLite})
	require.NoError(t, err)
	return ledger{db, steps}
}

// write returns the number of its row.
func (l ledger) write(ctx context.Context, name string) (int, error) {
	return once.Do(ctx, l.steps, name, func(tx *sql.Tx) (id int, err error) {
		return id, tx.QueryRowContext(ctx, `INSERT INTO effects DEFAULT VALUES RETURNING id`).Scan(&id)
	})
}

func TestAMessageThatIsDeliveredTwice(t *testing.T) {
	l, runs := openLedger(t), 0
	p := start(t, funcplugin.Config{Store: idemtest.Forgetful(), Steps: l.steps})
	ship := define(t, p, options{Rerun: true}, func(ctx context.Context, _ string) (int, error) {
		runs++
		return l.write(ctx, "ship")
	})
	assert.Equal(t, "1", told(ship.Do(t.Context(), "a", "tea")))
	assert.Equal(t, "1", told(ship.Do(t.Context(), "a", "tea")))
	assert.Equal(t, 2, runs)
	assert.Equal(t, "reused", told(ship.Do(t.Context(), "a", "coffee")), "the step binds the key")
}

func TestAFinalErrorHidesNoEffect(t *testing.T) {
	l := openLedger(t)
	var run func(context.Context) error
	ship := define(t, start(t, funcplugin.Config{Steps: l.steps}), options{Rerun: true}, func(ctx context.Context, _ int) (int, error) { return 0, run(ctx) })
	afterStep := func(end error) func(context.Context) error {
		return func(ctx context.Context) error {
			_, err := l.write(ctx, "ship")
			assert.NoError(t, err)
			return end
		}
	}

	run = afterStep(errBroken)
	assert.Equal(t, "error, retry", told(ship.Do(t.Context(), "a", 0)))
	run = func(context.Context) error { return funcplugin.Final(errBroken) }
	assert.Equal(t, "unknown", told(ship.Do(t.Context(), "a", 0)), "it was not given the step")
	run = afterStep(funcplugin.Final(errBroken))
	assert.Equal(t, "final: broken", told(ship.Do(t.Context(), "a", 0)))

	run = func(ctx context.Context) error {
		_, err := once.Call(ctx, l.steps, "charge", func(string) (int, error) { return 0, errBroken })
		return funcplugin.Final(err)
	}
	assert.Equal(t, "in flight, retry", told(ship.Do(t.Context(), "b", 0)), "the call is unsettled")
}

// awaySteps cannot be asked while they are away.
type awaySteps struct {
	idem.Steps
	away atomic.Bool
}

func (s *awaySteps) Trail(ctx context.Context, a *attempt.Run) (attempt.Trail, error) {
	if s.away.Load() {
		return attempt.Trail{}, errBroken
	}
	return s.Steps.Trail(ctx, a)
}

func TestAReleasedMessageComesBackThoughTheDatabaseIsAway(t *testing.T) {
	steps := &awaySteps{Steps: openLedger(t).steps}
	ship := define(t, start(t, funcplugin.Config{Steps: steps}), options{}, func(ctx context.Context, _ int) (int, error) {
		if steps.away.Load() {
			idem.Release(ctx)
			return 0, errBroken
		}
		return 1, nil
	})
	steps.away.Store(true)
	assert.Equal(t, "error, retry", told(ship.Do(t.Context(), "a", 0)))
	steps.away.Store(false)
	assert.Equal(t, "1", told(ship.Do(t.Context(), "a", 0)))
}

func TestNestedFunctionsStayApart(t *testing.T) {
	l := openLedger(t)
	p := start(t, funcplugin.Config{Steps: l.steps})
	inner := define(t, p, options{Name: "inner", Rerun: true}, func(ctx context.Context, _ int) (int, error) {
		idem.Keep(ctx)
		return l.write(ctx, "same")
	})
	failure := errBroken
	outer := define(t, p, options{Name: "outer", Rerun: true}, func(ctx context.Context, _ int) (ids [3]int, err error) {
		ids[0], err = l.write(ctx, "same")
		assert.NoError(t, err)
		ids[1], err = inner.Do(ctx, "a", 0)
		assert.NoError(t, err)
		ids[2], err = l.write(ctx, "after")
		assert.NoError(t, err)
		return ids, failure
	})
	assert.Equal(t, "error, retry", told(outer.Do(t.Context(), "a", 0)), "the inner Keep is not the outer's")
	failure = nil
	assert.Equal(t, "[1 2 3]", told(outer.Do(t.Context(), "a", 0)))
}

func TestAFunctionKeepsToItsPathUnderItsCallersAnyOrder(t *testing.T) {
	l, name := openLedger(t), "first"
	ship := define(t, start(t, funcplugin.Config{Steps: l.steps}), options{Rerun: true}, func(ctx context.Context, _ int) (int, error) {
		if _, err := l.write(ctx, name); err != nil {
			return 0, err
		}
		return 0, errBroken
	})
	assert.Equal(t, "error, retry", told(ship.Do(once.AnyOrder(idemtest.Attempt{}.Context(t.Context())), "a", 0)))
	name = "other"
	assert.Equal(t, "unknown", told(ship.Do(once.AnyOrder(idemtest.Attempt{}.Context(t.Context())), "a", 0)))
	assert.Equal(t, "unknown", told(ship.Do(once.Unkeyed(t.Context()), "a", 0)))
}
