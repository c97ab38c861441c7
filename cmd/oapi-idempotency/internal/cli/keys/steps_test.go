//go:build slow

package keys_test

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/internal/testkit/mysqltest"
	"github.com/oapi-idempotency/oapi-idempotency/internal/testkit/pgtest"
	"github.com/oapi-idempotency/oapi-idempotency/once"
	"github.com/oapi-idempotency/oapi-idempotency/once/sqlonce"
	"github.com/oapi-idempotency/oapi-idempotency/plugin/funcplugin"
	"github.com/oapi-idempotency/oapi-idempotency/store"
	storekeys "github.com/oapi-idempotency/oapi-idempotency/store/keys"
)

// runbook returns the words of a command in docs/operations.md that the pattern captures.
func runbook(t *testing.T, pattern string, variables map[string]string) (args []string) {
	page, err := os.ReadFile("../../../../../docs/operations.md")
	require.NoError(t, err)
	line := regexp.MustCompile("go tool oapi-idempotency " + pattern).FindStringSubmatch(string(page))
	require.NotNil(t, line)
	for _, word := range regexp.MustCompile(`'[^']*'|\S+`).FindAllString(line[1], -1) {
		args = append(args, os.Expand(strings.Trim(word, `'"`), func(name string) string { return variables[name] }))
	}
	return args
}

// A database is an empty one, as a server opens it and as the command does.
type database struct {
	dialect              sqlonce.Dialect
	driver, source, flag string
}

func onMySQL(launch func() (*mysqltest.Server, error)) func(*testing.T) database {
	return func(t *testing.T) database {
		server, err := launch()
		require.NoError(t, err)
		t.Cleanup(server.Close)
		db, err := server.CreateDatabase(t.Context())
		require.NoError(t, err)
		return database{sqlonce.MySQL, "mysql", db.DSN(), "mysql:" + db.DSN()}
	}
}

var databases = map[string]func(*testing.T) database{
	"PostgreSQL": func(t *testing.T) database {
		server := pgtest.Start(t)
		db := server.Database(t)
		return database{sqlonce.Postgres, "pgx", db.URL(), db.Via(server.Bouncer(t).Addr).URL()}
	},
	"MariaDB": onMySQL(mysqltest.LaunchMariaDB),
	"MySQL":   onMySQL(mysqltest.LaunchMySQL),
	"SQLite": func(t *testing.T) database {
		file := filepath.Join(t.TempDir(), "shop#1%.db")
		require.NoError(t, os.WriteFile(file, nil, 0o600))
		return database{sqlonce.SQLite, "sqlite", file, "sqlite:" + file}
	},
}

// A shop has a function that writes an order, and then charges for it.
type shop struct {
	site
	url, steps string
	db         *sql.DB
	buy        func(key string) (string, error)
	crashes    bool // between the two steps
}

func newShop(t *testing.T, where database) *shop {
	s := &shop{site: newSite(t)}
	s.url, s.steps = strings.Fields(s.flags)[1], where.flag
	s.flags += " -steps " + where.flag + " -service shop -function buy"
	var err error
	s.db, err = sql.Open(where.driver, where.source)
	require.NoError(t, err)
	t.Cleanup(func() { _ = s.db.Close() })
	for range 2 {
		_, err = run(t, "show -key k "+s.flags)
		require.ErrorContains(t, err, "idempotency_steps", "a mistaken database gets no table")
	}
	_, err = s.db.ExecContext(t.Context(), "CREATE TABLE effects (name varchar(100))")
	require.NoError(t, err)
	steps, err := sqlonce.New(t.Context(), s.db, sqlonce.Config{Dialect: where.dialect})
	require.NoError(t, err)
	functions, err := funcplugin.New(funcplugin.Config{Service: "shop", Store: s.records, Steps: steps, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	buy, err := funcplugin.Define(functions, funcplugin.Options{Name: "buy"}, func(ctx context.Context, key string) (token string, err error) {
		for _, step := range []string{"order", "charge"} {
			token, err = once.Do(ctx, steps, step, func(tx *sql.Tx) (string, error) {
				_, err := tx.ExecContext(ctx, "INSERT INTO effects VALUES ('"+key+" "+step+"')")
				return "secret", err
			})
			if err != nil || s.crashes {
				return "", errors.Join(err, errors.New("crashed"))
			}
		}
		return token, nil
	})
	require.NoError(t, err)
	s.buy = func(key string) (string, error) { return buy.Do(t.Context(), key, key) }
	return s
}

// strand leaves a key with its order and no charge.
func (s *shop) strand(key string) {
	s.crashes = true
	_, err := s.buy(key)
	require.ErrorContains(s, err, "crashed")
	s.crashes = false
}

// loseRecord does to a key what a flush of the store would.
func (s *shop) loseRecord(key string) {
	hash, admin := storekeys.OfFunction("shop", "buy", key), s.records.(store.Admin)
	held, err := admin.Inspect(s.Context(), hash)
	require.NoError(s, err)
	require.NoError(s, admin.Replace(s.Context(), hash, held, store.Record{State: store.Free, Owner: 1}))
}

func (s *shop) effects(key string) (orders, charges int) {
	require.NoError(s, s.db.QueryRowContext(s.Context(), "SELECT count(CASE name WHEN '"+key+" order' THEN 1 END), "+
		"count(CASE name WHEN '"+key+" charge' THEN 1 END) FROM effects").Scan(&orders, &charges))
	return orders, charges
}

// finishes has the key's retry succeed, with one order and one charge in all.
func (s *shop) finishes(key string) {
	s.Helper()
	_, err := s.buy(key)
	require.NoError(s, err)
	orders, charges := s.effects(key)
	require.Equal(s, [2]int{1, 1}, [2]int{orders, charges})
}

func (s *shop) does(line, key string) string {
	s.Helper()
	out, err := run(s.T, line+" "+s.flags+" -key "+key)
	require.NoError(s, err)
	require.NotContains(s, out, "secret")
	return out
}

// releases runs the runbook's command that has this flag.
func (s *shop) releases(flag, key string) string {
	s.Helper()
	args := runbook(s.T, "keys (release .*"+flag+".*)", map[string]string{
		"URL": s.url, "STEPS": s.steps, "RECORD": storekeys.OfFunction("shop", "buy", key).String(), "STEP": "order",
	})
	out, err := run(s.T, "", append(args, "-prefix", "shop:")...)
	require.NoError(s, err)
	return out
}

func (s *shop) refuses(line, key string) {
	s.Helper()
	out, err := run(s.T, line+" "+s.flags+" -key "+key)
	require.ErrorIs(s, err, storekeys.ErrSteps, line)
	require.Contains(s, out, "release -resume")
}

func TestOperatorsSeeStepsOnEveryDatabase(t *testing.T) {
	t.Parallel()
	for name, start := range databases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newShop(t, start(t))
			s.erase()
			for _, state := range []string{"abandoned", "bound"} {
				s.settleEachWay(state)
			}
		})
	}
}

func (s *shop) settleEachWay(state string) {
	stands, undone, finished, refused := state+"1", state+"2", state+"3", state+"4"
	for _, key := range []string{stands, undone, finished, refused} {
		if s.strand(key); state == "bound" {
			s.loseRecord(key)
		}
	}
	shown := s.does("show", stands)
	for _, line := range []string{"state:      " + state, "operation:  buy\n", "step:       order (committed)\n", "-undone"} {
		require.Contains(s, shown, line)
	}
	require.Contains(s, s.does("show -json", stands), `"steps":[{"name":"order"}]`)
	for _, line := range []string{
		"release", "release -force", "release -undone order", "release -force -undone charge", "release -force -undone order -undone charge",
		"resolve -final no", "erase",
	} {
		s.refuses(line, stands)
	}
	_, err := run(s.T, "erase "+s.flags+" -key "+stands)
	require.ErrorContains(s, err, "-force overrules this")
	s.releases("-resume", stands)
	s.finishes(stands)

	_, err = s.db.ExecContext(s.Context(), "DELETE FROM effects WHERE name = '"+undone+" order'")
	require.NoError(s, err)
	require.Contains(s, s.releases("-undone", undone), "its steps are forgotten")
	require.Contains(s, s.does("show", undone), "state:      free")
	s.finishes(undone)

	s.does("resolve -result "+s.file(`"by hand"`), finished)
	token, err := s.buy(finished)
	require.NoError(s, err)
	require.Equal(s, "by hand", token)

	s.does("resolve -force -final cancelled", refused)
	_, err = s.buy(refused)
	require.True(s, funcplugin.IsFinal(err))
	require.EqualError(s, err, "cancelled")
}

func (s *shop) erase() {
	s.finishes("done")
	require.Contains(s, s.table(), "secret")
	require.Contains(s, s.does("erase", "done"), "Erased")
	require.NotContains(s, s.table(), "secret")
	require.Equal(s, 2, strings.Count(s.does("show", "done"), "its result is erased"))
	require.Contains(s, s.does("erase", "done"), "Nothing to erase")
	_, err := s.buy("done")
	require.ErrorIs(s, err, funcplugin.ErrUnknown)

	s.loseRecord("done")
	_, err = s.buy("done")
	require.Error(s, err)
	orders, charges := s.effects("done")
	require.Equal(s, [2]int{1, 1}, [2]int{orders, charges})
}

// table returns all that the table of steps holds.
func (s *shop) table() (all string) {
	rows, err := s.db.QueryContext(s.Context(), "SELECT steps FROM idempotency_steps")
	require.NoError(s, err)
	defer rows.Close()
	for rows.Next() {
		var text string
		require.NoError(s, rows.Scan(&text))
		all += text
	}
	require.NoError(s, rows.Err())
	return all
}
