//go:build slow

package once_test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/internal/testkit/pgtest"
	"github.com/oapi-idempotency/oapi-idempotency/once/sqlonce"
	"github.com/oapi-idempotency/oapi-idempotency/store/pgstore"
)

func TestSchemaForEachTenant(t *testing.T) {
	eachTarget(t, func(tg target) bool {
		return tg.level == sql.LevelRepeatableRead && !strings.Contains(tg.name, "PgBouncer")
	}, bothWays(map[string]func(*testing.T, *bank, runner){
		"with a table of steps in each": func(t *testing.T, b *bank, run runner) { stepEntersASchema(t, b, run, true) },
		"with one table of steps":       func(t *testing.T, b *bank, run runner) { stepEntersASchema(t, b, run, false) },
	}))
}

func TestRoleForEachTenant(t *testing.T) {
	eachTarget(t, func(tg target) bool { return tg.dialect == sqlonce.Postgres }, map[string]func(*testing.T, *bank){
		"lasts through a step": func(t *testing.T, b *bank) {
			role, ctx := newName(), b.attempt("k")
			b.must(`CREATE ROLE `+role, `GRANT INSERT ON payments TO `+role)
			enter := func(ctx context.Context, q querier) (int, error) {
				assert.NoError(t, q.exec(ctx, `SET LOCAL ROLE `+role))
				return record(ctx, q)
			}
			_, err := b.do(ctx, "own", enter)
			require.NoError(t, err)
			tx := b.open()
			for i, fn := range []effect{enter, record, declined, record} {
				if _, err := b.in(ctx, tx, fmt.Sprint(i), fn); i != 2 {
					require.NoError(t, err)
				}
				kept, err := tx.number(ctx, `SELECT count(*) WHERE current_user = '`+role+`'`)
				require.NoError(t, err)
				assert.Equal(t, 1, kept)
			}
			require.NoError(t, tx.commit(ctx))
			assert.Equal(t, 4, b.count("payments"))
		},
	})
}

func TestRoleThatCannotSeeTheTablesSchema(t *testing.T) {
	t.Parallel()
	db, role := pgtest.Shared(t).Database(t), newName()
	plainBank(t, openPgx(t, db)).must(`CREATE SCHEMA private`, `CREATE ROLE `+role, `GRANT INSERT ON payments TO `+role)
	records, err := pgstore.New(t.Context(), db.Pool(t), pgstore.Config{Table: "private.records"})
	require.NoError(t, err)
	t.Cleanup(records.Close)
	enter := func(ctx context.Context, q querier) (int, error) {
		assert.NoError(t, q.exec(ctx, `SET LOCAL ROLE `+role))
		return 0, q.exec(ctx, `INSERT INTO payments VALUES (`+fmt.Sprint(lastID.Add(1))+`)`)
	}
	for _, mode := range []string{"cache_statement", "cache_describe", "describe_exec"} {
		for _, w := range []way{byDo, byIn} {
			b := plainBank(t, openPgx(t, db, "default_query_exec_mode="+mode))
			b.configure(sqlonce.Config{Table: "private.steps"})
			newRoute(t, records, b.face())(t.Context(), newName(), func(ctx context.Context) int {
				_, err := w(b, ctx, "pay", enter)
				assert.NoError(t, err, mode)
				return http.StatusCreated
			})
		}
	}
	assert.Equal(t, 6, plainBank(t, openPgx(t, db)).count("payments"))
}

func TestPoolerThatLosesPreparedStatementsIsRefused(t *testing.T) {
	t.Parallel()
	for _, open := range []opener{openPgx, openStdlib} {
		db := pgtest.Shared(t).Database(t)
		newSteps := func(settings ...string) error {
			_, err := open(t, db.Via(pgtest.Shared(t).Bouncer(t, settings...).Addr)).newSteps(t.Context(), sqlonce.Config{Dialect: sqlonce.Postgres})
			return err
		}
		require.NoError(t, newSteps("pool_mode=session"))
		require.ErrorContains(t, newSteps(), "default_query_exec_mode=exec")
	}
}

func TestUnloggedTableIsRefused(t *testing.T) {
	t.Parallel()
	b := plainBank(t, openPgx(t, pgtest.Shared(t).Database(t)))
	b.must(`ALTER TABLE idempotency_steps SET UNLOGGED`)
	_, err := b.newSteps(t.Context(), b.config(sqlonce.Config{}))
	require.ErrorContains(t, err, "SET LOGGED")
}

func newName() string { return "n" + strings.ToLower(rand.Text()) }

func stepEntersASchema(t *testing.T, b *bank, run runner, hasSteps bool) {
	b.pool = b.connect(t, b.addr) // USE outlasts its transaction
	tenant := newName()
	b.must(`CREATE SCHEMA `+tenant, `CREATE TABLE `+tenant+`.payments (id INTEGER NOT NULL)`)
	if hasSteps {
		b.configure(sqlonce.Config{Table: tenant + ".idempotency_steps"})
		_, err := run(b.attempt("k"), "pay", record)
		require.NoError(t, err)
		assert.Equal(t, 1, b.count(tenant+".idempotency_steps"))
	}
	b.configure(sqlonce.Config{})
	enter := `SET LOCAL search_path TO ` + tenant
	if b.dialect == sqlonce.MySQL {
		enter = `USE ` + tenant
	}
	for range 2 {
		_, err := run(b.attempt("k"), "pay", func(ctx context.Context, q querier) (int, error) {
			assert.NoError(t, q.exec(ctx, enter))
			return record(ctx, q)
		})
		require.NoError(t, err)
	}
	assert.Equal(t, 1, b.count(tenant+".payments"))
}

// twoUsers return a database as its owner has it, and as a new user does who may only connect.
var twoUsers = map[string]func(t *testing.T, user string) (dialect sqlonce.Dialect, owner, app pool){
	"PostgreSQL": func(t *testing.T, user string) (sqlonce.Dialect, pool, pool) {
		db := pgtest.Shared(t).Database(t)
		require.NoError(t, db.Exec(t.Context(), `CREATE ROLE `+user+` LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC`))
		return sqlonce.Postgres, openPgx(t, db), openPgx(t, db, "user="+user)
	},
	"MySQL":   mySQL.twoUsers,
	"MariaDB": mariaDB.twoUsers,
}

func (s *sharedMySQL) twoUsers(t *testing.T, user string) (_ sqlonce.Dialect, owner, app pool) {
	db := s.database(t)
	owner = openSQL(t, "mysql", db.DSN())
	for _, statement := range []string{`CREATE USER ` + user, `CREATE TABLE other (id INTEGER)`, `GRANT SELECT ON other TO ` + user} {
		require.NoError(t, owner.exec(t.Context(), statement))
	}
	return sqlonce.MySQL, owner, openSQL(t, "mysql", strings.Replace(db.DSN(), "root", user, 1))
}

func TestUserNeedsOnlyTheRowsOfAMigratedTable(t *testing.T) {
	for name, open := range twoUsers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			user, owner := newName(), &bank{t: t}
			app := &bank{t: t, target: target{level: sql.LevelReadCommitted}}
			app.dialect, owner.pool, app.pool = open(t, user)
			owner.dialect = app.dialect
			cfg := app.config(sqlonce.Config{Patience: impatient, SweepInterval: time.Hour})
			_, err := app.newSteps(t.Context(), cfg)
			assert.ErrorContains(t, err, "Schema has its DDL")

			schema, err := sqlonce.Schema(cfg)
			require.NoError(t, err)
			owner.must(schema...)
			_, err = app.newSteps(t.Context(), cfg)
			assert.Regexp(t, `permission denied for table|SELECT command denied`, err, "the cause is the missing grant")

			owner.must(`GRANT SELECT, INSERT, UPDATE ON idempotency_steps TO ` + user)
			_, err = app.newSteps(t.Context(), app.config(sqlonce.Config{}))
			assert.Regexp(t, `permission denied for table|DELETE command denied`, err, "before any row has expired")

			owner.must(`GRANT DELETE ON idempotency_steps TO ` + user)
			owner.insertExpired(3)
			app.configure(cfg)
			assert.Zero(t, owner.count("idempotency_steps"), "it can sweep")

			// It can even end a stalled session of its own.
			give := func(n int) effect { return func(context.Context, querier) (int, error) { return n, nil } }
			wake := app.hold(app.attempt("k"), app.do, give(1))
			require.Eventually(t, func() bool { _, err := app.do(app.attempt("k"), "pay", give(2)); return err == nil }, time.Minute, time.Millisecond)
			assert.NotEqual(t, 1, wake(nil).id)
		})
	}
}
