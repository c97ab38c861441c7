//go:build slow

package once_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/internal/testkit/child"
	"github.com/oapi-idempotency/oapi-idempotency/internal/testkit/faultproxy"
	"github.com/oapi-idempotency/oapi-idempotency/internal/testkit/mysqltest"
	"github.com/oapi-idempotency/oapi-idempotency/internal/testkit/pgtest"
	"github.com/oapi-idempotency/oapi-idempotency/internal/testkit/redistest"
	"github.com/oapi-idempotency/oapi-idempotency/once/sqlonce"
)

// A fleet is two shops, each a process, and the client of one payment. The first
// shop reaches the database by way of a proxy.
type fleet struct {
	t      *testing.T
	cfg    shopConfig
	source func(addr string) string
	addr   string // the database's
	pool   pool
	redis  *redistest.Server // nil with pgstore
	proxy  *faultproxy.Proxy
	first  *child.Server
	second *child.Server
	body   string
}

var shopSchema = []string{`CREATE TABLE wallet AS SELECT 100 AS balance`, `CREATE TABLE frozen (id INTEGER)`, `CREATE TABLE payments (id SERIAL)`}

// In PostgreSQL, a commit of a payment waits for whoever has the advisory lock (0, 1).
const gate = `
	CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(0, 1); RETURN NULL; END';
	CREATE CONSTRAINT TRIGGER gate AFTER INSERT ON payments INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION gate()`

// A setup is a way to build a shop.
type setup struct{ redis, joins, keeps5xx, mariaDB bool }

func (s setup) start(t *testing.T) *fleet {
	if s.mariaDB {
		return s.onMariaDB(t, mariaDB.database(t))
	}
	return s.onPostgreSQL(t, pgtest.Shared(t).Database(t))
}

func (s setup) onPostgreSQL(t *testing.T, db pgtest.Database) *fleet {
	f := &fleet{t: t, addr: db.Addr, pool: openStdlib(t, db), source: func(addr string) string { return db.Via(addr).URL() }}
	f.exec(append(shopSchema, gate)...)
	return s.open(f, sqlonce.Postgres)
}

func (s setup) onMariaDB(t *testing.T, db mysqltest.Database) *fleet {
	f := &fleet{t: t, addr: db.Addr, pool: openSQL(t, "mysql", db.DSN()), source: func(addr string) string { return db.Via(addr).DSN() }}
	f.exec(shopSchema...)
	return s.open(f, sqlonce.MySQL)
}

func (s setup) open(f *fleet, dialect sqlonce.Dialect) *fleet {
	t := f.t
	f.pool.(sqlPool).SetMaxIdleConns(0) // the database may be restarted
	f.body = `{"amount":100}`
	f.cfg = shopConfig{Dialect: dialect, Records: f.source(f.addr), Joins: s.joins, Keeps5xx: s.keeps5xx}
	if s.redis {
		f.redis = redistest.StartReal(t)
		f.cfg.Redis = f.redis.Addr
	}
	var err error
	f.proxy, err = faultproxy.Start(f.addr)
	require.NoError(t, err)
	t.Cleanup(f.proxy.Close)
	f.first, f.second = f.launch(f.proxy.Addr), f.launch(f.addr)
	return f
}

func (f *fleet) launch(databaseAddr string) *child.Server {
	cfg := f.cfg
	cfg.Database = f.source(databaseAddr)
	text, err := json.Marshal(cfg)
	require.NoError(f.t, err)
	s, err := child.StartSelf(shopVariable+"="+string(text), "GORACE=halt_on_error=1")
	require.NoError(f.t, err)
	f.t.Cleanup(s.Kill)
	return s
}

func (f *fleet) exec(statements ...string) {
	f.t.Helper()
	(&bank{t: f.t, pool: f.pool}).must(statements...)
}

func (f *fleet) count(rows string) int {
	f.t.Helper()
	return (&bank{t: f.t, pool: f.pool}).count(rows)
}

// An answer has the status 0 if there was none.
type answer struct {
	status int
	body   string
	// passing is a 5xx that is not a replay, after which a client tries again.
	passing bool
}

func (a answer) is(code string) bool { return strings.Contains(a.body, `"idempotency_`+code+`"`) }

// post sends the payment once, with headers in pairs.
func (f *fleet) post(to *child.Server, headers ...string) answer {
	ctx, cancel := context.WithTimeout(f.t.Context(), time.Minute)
	defer cancel()
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+to.Addr+"/payments", strings.NewReader(f.body))
	req.Close, req.Header = true, http.Header{"Idempotency-Key": {"k"}, "Content-Type": {"application/json"}}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return answer{body: err.Error()}
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return answer{resp.StatusCode, string(body), resp.StatusCode >= 500 && resp.Header.Get("Idempotent-Replay") == ""}
}

// begin sends the payment to the first shop, and lets it come to a point if it is given one.
func (f *fleet) begin(pause point) <-chan answer {
	answered := make(chan answer, 1)
	go func() { answered <- f.post(f.first, "Pause", string(pause)) }()
	if pause != "" {
		_, err := fmt.Fscanln(f.first.Out, &pause)
		require.NoError(f.t, err)
	}
	return answered
}

func (f *fleet) resume() {
	_, err := fmt.Fprintln(f.first.In)
	require.NoError(f.t, err)
}

func (f *fleet) stop() { require.NoError(f.t, f.first.Signal(syscall.SIGSTOP)) }
func (f *fleet) wake() { require.NoError(f.t, f.first.Signal(syscall.SIGCONT)) }

func (f *fleet) loseRecords() {
	if f.redis == nil {
		f.exec(`DELETE FROM idempotency_records`)
		return
	}
	require.NoError(f.t, f.redis.Client(f.t).FlushAll(f.t.Context()).Err())
}

// retry asks the second shop until a client would stop.
func (f *fleet) retry() (a answer) {
	for deadline, tick := time.Now().Add(time.Minute), time.Tick(30*time.Millisecond); time.Now().Before(deadline) && f.t.Context().Err() == nil; <-tick {
		if a = f.post(f.second); !a.passing && !a.is("in_flight") {
			break
		}
	}
	return a
}

// slowCommit has the first shop's COMMIT begin, and go on until finish is called.
func (f *fleet) slowCommit() (answered <-chan answer, finish func()) {
	gate, err := pgx.Connect(f.t.Context(), f.source(f.addr))
	require.NoError(f.t, err)
	finish = func() { _ = gate.Close(context.Background()) }
	f.t.Cleanup(finish)
	_, err = gate.Exec(f.t.Context(), `SELECT pg_advisory_lock(0, 1)`)
	require.NoError(f.t, err)
	answered = f.begin("")
	f.awaitSession(`wait_event = 'advisory' AND query ILIKE '%commit'`)
	return answered, finish
}

// retryMeanwhile has a rerun wait for the slow commit, for longer than its patience.
func (f *fleet) retryMeanwhile(finish func()) answer {
	final := make(chan answer, 1)
	go func() { final <- f.retry() }()
	f.awaitSession(`wait_event = 'transactionid'`)
	now, err := f.pool.number(f.t.Context(), `SELECT ceil(extract(epoch FROM now()) * 1000)::bigint`)
	require.NoError(f.t, err)
	f.awaitSession(fmt.Sprint(`wait_event = 'transactionid' AND extract(epoch FROM xact_start) * 1000 > `, now))
	finish()
	return <-final
}

func (f *fleet) awaitSession(where string) {
	f.t.Helper()
	require.Eventually(f.t, func() bool {
		return f.count(`pg_stat_activity WHERE datname = current_database() AND `+where) > 0
	}, time.Minute, 20*time.Millisecond, where)
}

// agrees checks that a final answer has one of the statuses, is what every retry
// gets, and tells the truth about the database.
func (f *fleet) agrees(final answer, statuses ...int) {
	f.t.Helper()
	require.Contains(f.t, statuses, final.status, final.body)
	assert.Equal(f.t, final, f.retry())
	if final.status != http.StatusCreated {
		assert.Zero(f.t, f.count("payments"))
		return
	}
	assert.Equal(f.t, 1, f.count("payments"))
	assert.Equal(f.t, 1, f.count("payments WHERE id = "+final.body))
}
