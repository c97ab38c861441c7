//go:build slow

package pgstore_test

import (
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/internal/testkit/pgtest"
	"github.com/oapi-idempotency/oapi-idempotency/store/pgstore"
)

func TestManyServersCreateTheTableAtOnce(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	// Each is slow enough for the others to find the table missing, too.
	exec(t, db, `CREATE FUNCTION dawdle() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.2); END';
		CREATE EVENT TRIGGER dawdle ON ddl_command_end EXECUTE FUNCTION dawdle()`)
	pool := db.Pool(t)
	together(4, func(int) {
		s, err := pgstore.New(t.Context(), pool, pgstore.Config{})
		if assert.NoError(t, err) {
			s.Close()
		}
	})
	claimed(t, open(t, pool, patient), attempt())
}

func TestARoleNeedsOnlyTheRowsOfAMigratedTable(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	role := db.Name
	exec(t, db, "CREATE ROLE "+role+" LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC")
	pool := db.Pool(t, "user="+role)
	_, err := pgstore.New(t.Context(), pool, patient)
	require.ErrorContains(t, err, "pgstore.Schema has its DDL")

	exec(t, db, pgstore.Schema(pgstore.DefaultTable))
	for _, right := range []string{"SELECT", "INSERT", "UPDATE", "DELETE"} {
		exec(t, db, "GRANT SELECT, INSERT, UPDATE, DELETE ON idempotency_records TO "+role)
		s := open(t, pool, patient)
		claimed(t, s, attempt())
		require.NoError(t, s.Enrol(t.Context(), "Shop", nil))
		exec(t, db, "REVOKE "+right+" ON idempotency_records FROM "+role)
		_, err = pgstore.New(t.Context(), pool, patient)
		require.ErrorContains(t, err, "permission denied", "without %s", right)
	}
}

func TestATablesNameIsOnlyAName(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	exec(t, db, `CREATE SCHEMA "My Shop"`)
	pool, a := db.Pool(t), attempt()
	for _, name := range []string{"keys", "Keys", "My Shop.keys", "order", `a"; --'$1`, "{records}{table}", "clés", strings.Repeat("k", 56)} {
		cfg := patient
		cfg.Table = name
		s := open(t, pool, cfg)
		claimed(t, s, rival(a)) // so each has a table of its own
		s.Close()
	}
}

func TestABadStartNamesItsCause(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	exec(t, db, pgstore.Schema("fleeting")+"ALTER TABLE fleeting SET UNLOGGED; CREATE TABLE orders (id int)")
	pool := db.Pool(t)
	for want, cfg := range map[string]pgstore.Config{
		"is unlogged":           {Table: "fleeting"},
		"needs the columns":     {Table: "orders"},
		`"shop" does not exist`: {Table: "shop.keys"},
		"has no table":          {RequireTable: true},
		`"a.b.c" is not a name`: {Table: "a.b.c"},
		`"a." is not a name`:    {Table: "a."},
		"up to 56 bytes":        {Table: strings.Repeat("k", 57)},
		"cannot be negative":    {Timeout: -1},
	} {
		_, err := pgstore.New(t.Context(), pool, cfg)
		assert.ErrorContains(t, err, want)
	}
	_, err := pgstore.New(t.Context(), nil, patient)
	require.ErrorContains(t, err, "the pool is nil")
	_, err = pgstore.New(t.Context(), pgtest.Database{Addr: db.Addr, Name: "absent"}.Pool(t), patient)
	require.ErrorContains(t, err, `"absent" does not exist`)
	_, err = pgstore.New(t.Context(), db.Pool(t, "default_transaction_read_only=on"), patient)
	require.ErrorContains(t, err, "read-only")
}

func TestAStoreEndsOnCloseOrWhenItIsForgotten(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	observer, pool := db.Pool(t), db.Pool(t, "application_name=server")
	gone := func() bool {
		runtime.GC()
		return count(t, observer, "SELECT count(*) FROM pg_stat_activity WHERE datname = $1 AND application_name = 'server'", db.Name) == 0
	}
	s := open(t, pool, patient)
	a := claimed(t, s, attempt())
	require.False(t, gone())
	s.Close()
	require.Eventually(t, gone, patience, poll)
	require.ErrorContains(t, s.Renew(t.Context(), a), "closed")

	forgotten, err := pgstore.New(t.Context(), pool, patient)
	require.NoError(t, err)
	claimed(t, forgotten, attempt())
	require.Eventually(t, gone, patience, poll)
}

func TestTheExampleRuns(t *testing.T) {
	db := newDatabase(t)
	t.Setenv("DATABASE_URL", db.URL())
	require.NoError(t, run(t.Context()))
	require.Zero(t, count(t, db.Pool(t), "SELECT count(*) FROM idempotency_records"))
}
