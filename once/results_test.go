package once_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/once"
	"github.com/oapi-idempotency/oapi-idempotency/once/sqlonce"
	"github.com/oapi-idempotency/oapi-idempotency/plugin/idemtest"
)

// give runs a new attempt whose step places an order and returns the value.
func give[T any](t *testing.T, steps *sqlonce.Steps, value T) (T, error) {
	ctx := idemtest.Attempt{Key: t.Name()}.Context(t.Context())
	return once.Do(ctx, steps, "order", func(tx *sql.Tx) (T, error) {
		_, err := insertOrder(ctx, tx)
		return value, err
	})
}

func orders(t *testing.T, db *sql.DB) int {
	n, err := sqlPool{DB: db}.number(t.Context(), `SELECT count(*) FROM orders`)
	require.NoError(t, err)
	return n
}

func TestEveryAttemptGetsTheResultAsItWasStored(t *testing.T) {
	db, steps := openShop()
	defer db.Close()
	type receipt struct {
		Cents  int64
		Extra  any
		Text   string
		Absent *int
	}
	want := receipt{Cents: math.MaxInt64, Extra: json.Number("9007199254740993"), Text: "<é\x00>"}
	for _, returned := range []receipt{{Cents: want.Cents, Extra: int64(9007199254740993), Text: want.Text}, {}} {
		got, err := give(t, steps, returned)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestNilIsAResult(t *testing.T) {
	db, steps := openShop()
	defer db.Close()
	for _, returned := range []*int{nil, new(1)} {
		got, err := give(t, steps, returned)
		require.NoError(t, err)
		assert.Nil(t, got)
	}
	assert.Equal(t, 1, orders(t, db))
}

func TestResultThatWouldNotComeBackWholeIsNotCommitted(t *testing.T) {
	db, steps := openShop()
	defer db.Close()
	type verdict struct{ declined bool }
	for _, ctx := range []context.Context{idemtest.Attempt{}.Context(t.Context()), once.Unkeyed(t.Context())} {
		_, err := once.Do(ctx, steps, "order", func(tx *sql.Tx) (verdict, error) {
			_, err := insertOrder(ctx, tx)
			return verdict{true}, err
		})
		require.ErrorContains(t, err, "field declined")
		_, err = once.Call(ctx, steps, "charge", func(string) (verdict, error) { return verdict{true}, nil })
		require.ErrorContains(t, err, "field declined")
	}
	assert.Zero(t, orders(t, db))
}

func TestBadName(t *testing.T) {
	db, steps := openShop()
	defer db.Close()
	for _, ctx := range []context.Context{once.Unkeyed(t.Context()), idemtest.Attempt{}.Context(t.Context())} {
		for _, name := range []string{"", "\xff"} {
			_, err := once.Do(ctx, steps, name, func(tx *sql.Tx) (int, error) { return insertOrder(ctx, tx) })
			require.ErrorContains(t, err, "is empty or is not UTF-8")
		}
	}
	assert.Zero(t, orders(t, db))
}

func TestBadConfig(t *testing.T) {
	db, _ := openShop()
	defer db.Close()
	for _, c := range []struct {
		cfg   sqlonce.Config
		cause string
	}{
		{sqlonce.Config{}, "it must be sqlonce.Postgres, MySQL or SQLite"},
		{sqlonce.Config{Dialect: sqlonce.SQLite, Patience: -1}, "Patience is negative"},
		{sqlonce.Config{Dialect: sqlonce.SQLite, Table: "other.steps"}, "must be in the main database"},
		{sqlonce.Config{Dialect: sqlonce.SQLite, Table: `x"; DROP TABLE orders; --`}, "lower-case letters"},
		{sqlonce.Config{Dialect: sqlonce.MySQL, Table: strings.Repeat("t", 56)}, "up to 55"},
		{sqlonce.Config{Dialect: sqlonce.MySQL, Table: "absent"}, "with the dialect mysql"},
		{sqlonce.Config{Dialect: sqlonce.SQLite, Table: "absent", RequireTable: true}, "no such table"},
		{sqlonce.Config{Dialect: sqlonce.Postgres}, "with the dialect postgres"},
	} {
		_, err := sqlonce.New(t.Context(), db, c.cfg)
		assert.ErrorContains(t, err, c.cause)
	}
	_, err := sqlonce.New(t.Context(), nil, sqlonce.Config{Dialect: sqlonce.SQLite})
	assert.ErrorContains(t, err, "the database is nil")
}
