//go:build slow

package once_test

import (
	"context"
	"database/sql"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/once/sqlonce"
)

func TestInnoDB(t *testing.T) {
	tests := bothWays(map[string]func(*testing.T, *bank, runner){
		"a deadlock that is ignored":  deadlockIsIgnored,
		"a deadlock that is returned": deadlockIsReturned,
	})
	tests["a step leaves its session as it was"] = sessionIsRestored
	tests["a transaction that was lost before the step tears nothing"] = lostBeforeTheStep
	tests["safe updates do not stop the sweep"] = safeUpdates
	tests["a table without transactions is refused"] = func(t *testing.T, b *bank) {
		b.must(`CREATE TABLE flat LIKE idempotency_steps`, `ALTER TABLE flat ENGINE = MyISAM`)
		_, err := b.newSteps(t.Context(), b.config(sqlonce.Config{Table: "flat"}))
		require.ErrorContains(t, err, "a rollback left its row")
	}
	eachTarget(t, func(tg target) bool { return tg.dialect == sqlonce.MySQL }, tests)
}

// loseADeadlock returns the error. InnoDB picks the transaction that has written less.
func (b *bank) loseADeadlock(ctx context.Context, q querier) error {
	b.must(`INSERT IGNORE INTO wallet VALUES (2, 0)`)
	rival := b.open()
	defer rival.rollback()
	const digits = `(SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 UNION SELECT 5)`
	require.NoError(b.t, rival.exec(ctx, `INSERT INTO payments SELECT 0 FROM `+digits+` a, `+digits+` b, `+digits+` c`))
	require.NoError(b.t, rival.exec(ctx, `UPDATE wallet SET balance = 1 WHERE id = 2`))
	require.NoError(b.t, q.exec(ctx, `UPDATE wallet SET balance = 1 WHERE id = 1`))
	waiting := background(func() (int, error) { return 0, rival.exec(ctx, `UPDATE wallet SET balance = 2 WHERE id = 1`) })
	_, err := q.(sqlTx).ExecContext(ctx, `UPDATE wallet SET balance = ? WHERE id = 2`, 2)
	require.ErrorContains(b.t, err, "Deadlock")
	require.NoError(b.t, (<-waiting).err)
	return err
}

func deadlockIsIgnored(t *testing.T, b *bank, run runner) {
	deadlock := ending(func(ctx context.Context, tx tx) { _ = b.loseADeadlock(ctx, tx) })
	b.neitherDoneNorRepeated(run, "before", false, deadlock.paying(false, nil))
	b.neitherDoneNorRepeated(run, "later", true, deadlock.paying(false, nil))
	b.neitherDoneNorRepeated(run, "after", true, deadlock.paying(true, nil))

	b.must(`DELETE FROM payments`)
	var lost bool
	for range 2 {
		_, _ = run(b.attempt("returned late"), "pay", func(ctx context.Context, q querier) (int, error) {
			var counting error
			if !lost {
				lost, counting = true, b.loseADeadlock(ctx, q)
			}
			id, err := record(ctx, q)
			return id, errors.Join(counting, err)
		})
	}
	assert.Equal(t, 1, b.count("payments"))
}

func deadlockIsReturned(t *testing.T, b *bank, run runner) {
	var lost bool
	_, err := run(b.attempt("k"), "pay", func(ctx context.Context, q querier) (int, error) {
		id, err := record(ctx, q)
		if !lost {
			lost, err = true, b.loseADeadlock(ctx, q)
		}
		return id, err
	})
	require.NoError(t, err)
	assert.Equal(t, 1, b.count("payments"))
}

func lostBeforeTheStep(t *testing.T, b *bank) {
	paid, err := b.do(b.attempt("k"), "pay", record)
	require.NoError(t, err)
	tx := b.open()
	_ = b.loseADeadlock(t.Context(), tx)
	for _, key := range []string{"k", "new"} {
		_, err = b.in(b.attempt(key), tx, "pay", b.never)
		assert.ErrorContains(t, err, "still open")
	}
	given, err := b.do(b.attempt("k"), "pay", b.never)
	require.NoError(t, err)
	assert.Equal(t, paid, given)
	assert.Zero(t, b.trail(b.attempt("new")))
}

func sessionIsRestored(t *testing.T, b *bank) {
	b.pool = b.connect(t, b.addr)
	b.pool.(sqlPool).SetMaxOpenConns(1)
	b.configure(sqlonce.Config{})
	leaving, leave := context.WithCancel(b.attempt("leaves"))
	for ctx, fn := range map[context.Context]effect{
		b.attempt("fails"):    ending(func(context.Context, tx) {}).paying(true, errDeclined),
		b.attempt("gives up"): endings(b.dialect)["Rollback"].paying(true, nil),
		leaving:               ending(func(context.Context, tx) { leave() }).paying(true, nil),
		b.attempt("commits"):  record,
	} {
		_, _ = b.do(ctx, "pay", fn)
		autocommit, err := b.number(t.Context(), `SELECT @@autocommit`)
		require.NoError(t, err)
		assert.Equal(t, 1, autocommit)
	}
	assert.Equal(t, 1, b.count("payments"))
}

func safeUpdates(t *testing.T, b *bank) {
	b.insertExpired(3)
	b.pool = openSQL(t, "mysql", b.pool.(sqlPool).source+"?sql_safe_updates=1")
	b.configure(sqlonce.Config{})
	swept, err := b.Sweep(t.Context())
	require.NoError(t, err)
	assert.Equal(t, 3, swept)
	_, err = byIn(b, b.attempt("k"), "pay", pay)
	require.NoError(t, err)
}

func TestStepAfterOneThatFailedInAnOpenTransaction(t *testing.T) {
	eachTarget(t, func(tg target) bool {
		return isServer(tg) && (tg.dialect != sqlonce.MySQL || tg.level != sql.LevelSerializable) // there, whatever it has read stays locked
	}, map[string]func(*testing.T, *bank){
		"commits": func(t *testing.T, b *bank) {
			ctx := b.attempt("k")
			for _, name := range []string{"first", "second"} {
				tx := b.open()
				_, err := record(ctx, tx)
				require.NoError(t, err)
				_, err = b.in(ctx, tx, "wallet", declined)
				require.ErrorIs(t, err, errDeclined)
				_, err = b.do(ctx, name, record)
				require.NoError(t, err)
				require.NoError(t, tx.commit(ctx))
			}
			assert.Equal(t, 4, b.count("payments"))
		},
	})
}

// There a read keeps the row locked, whatever becomes of the step.
func TestStepBesideTheRequestsOwnSerializableTransaction(t *testing.T) {
	t.Parallel()
	eachTarget(t, func(tg target) bool { return tg.dialect == sqlonce.MySQL }, map[string]func(*testing.T, *bank){
		"says so, and ends no session": func(t *testing.T, b *bank) {
			b.configure(sqlonce.Config{Patience: time.Second})
			for _, hasSteps := range []bool{false, true} {
				ctx := b.attempt(newName())
				if hasSteps {
					_, err := b.do(ctx, "earlier", record)
					require.NoError(t, err)
				}
				tx, err := b.begin(ctx, sql.LevelSerializable)
				require.NoError(t, err)
				_, err = b.in(ctx, tx, "wallet", declined)
				assert.ErrorIs(t, err, errDeclined)
				_, err = b.do(ctx, "voucher", b.never)
				assert.ErrorContains(t, err, "own transaction")
				require.NoError(t, tx.commit(ctx))
				_, err = b.do(ctx, "voucher", record)
				require.NoError(t, err)
			}
		},
	})
}
