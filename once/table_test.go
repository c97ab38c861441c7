package once_test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/once/sqlonce"
	"github.com/oapi-idempotency/oapi-idempotency/plugin/idemtest"
	"github.com/oapi-idempotency/oapi-idempotency/store"
)

func TestTable(t *testing.T) {
	eachTarget(t, anyTarget, map[string]func(*testing.T, *bank){
		"many create it at once":     manyCreateTheTable,
		"a migration can create it":  migrationCreatesTheTable,
		"another's table is refused": anothersTableIsRefused,
		"many sweep it at once":      manySweep,
		"steps set off the sweeps":   stepsSetOffSweeps,
		"stored rows stay valid":     storedRows,
	})
}

func manyCreateTheTable(t *testing.T, b *bank) {
	var servers sync.WaitGroup
	for range workers {
		servers.Go(func() {
			s, err := b.newSteps(t.Context(), b.config(sqlonce.Config{Table: "order", SweepInterval: time.Hour}))
			if assert.NoError(t, err) {
				_, err = s.do(b.attempt("k"), "pay", pay)
				assert.NoError(t, err)
			}
		})
	}
	servers.Wait()
	assert.Equal(t, 1, b.count("payments"))
	assert.Zero(t, b.count("idempotency_steps"))
}

func migrationCreatesTheTable(t *testing.T, b *bank) {
	cfg := sqlonce.Config{Table: strings.Repeat("t", 55)}
	schema, err := sqlonce.Schema(b.config(cfg))
	require.NoError(t, err)
	b.must(schema...)
	assert.Zero(t, b.count(cfg.Table))
	b.configure(cfg)
	_, err = b.do(b.attempt("k"), "pay", pay)
	require.NoError(t, err)
	assert.Equal(t, 1, b.count(cfg.Table))
}

func anothersTableIsRefused(t *testing.T, b *bank) {
	_, err := b.newSteps(t.Context(), b.config(sqlonce.Config{Table: "wallet"}))
	require.ErrorContains(t, err, "the table of steps")
	assert.Equal(t, 1, b.count("wallet"))
}

// bytes returns the literal of a byte string.
func (b *bank) bytes(hex string) string {
	if b.dialect == sqlonce.Postgres {
		return `'\x` + hex + `'`
	}
	return `x'` + hex + `'`
}

// insert adds rows, each of which is a key's hash, a fingerprint, an expiry and steps.
func (b *bank) insert(rows ...string) {
	end := ")"
	if b.dialect == sqlonce.MySQL {
		end = ", 0)"
	}
	b.must(`INSERT INTO idempotency_steps VALUES (` + strings.Join(rows, end+", (") + end)
}

func (b *bank) insertExpired(n int) {
	rows := make([]string, n)
	for i := range rows {
		hash := b.bytes(fmt.Sprintf("%032x", i))
		rows[i] = fmt.Sprintf(`%s, %s, %d, '{}'`, hash, hash, i)
	}
	b.insert(rows...)
}

func manySweep(t *testing.T, b *bank) {
	const batch, expired = 1000, 2100
	b.insertExpired(expired)
	for key, expires := range map[string]time.Time{"live": time.Now().Add(time.Hour), "just expired": time.Now()} {
		_, err := b.do(idemtest.Attempt{Key: key, Expires: expires}.Context(t.Context()), "pay", record)
		require.NoError(t, err)
	}
	b.configure(sqlonce.Config{SweepInterval: time.Hour})
	require.Equal(t, expired-batch+2, b.count("idempotency_steps"), "a server sweeps one batch as it starts")

	var swept atomic.Int32
	var servers sync.WaitGroup
	for range 3 {
		servers.Go(func() {
			n, err := b.Sweep(t.Context())
			assert.NoError(t, err)
			swept.Add(int32(n))
		})
	}
	servers.Wait()
	assert.EqualValues(t, expired-batch, swept.Load())
	assert.Equal(t, 2, b.count("idempotency_steps"))
}

func stepsSetOffSweeps(t *testing.T, b *bank) {
	b.configure(sqlonce.Config{SweepInterval: time.Nanosecond})
	b.insertExpired(3)
	_, err := b.do(b.attempt("k"), "pay", record)
	require.NoError(t, err)
	require.Eventually(t, func() bool { return b.count("idempotency_steps") == 1 }, time.Minute, 5*time.Millisecond)
}

// The rows are stored formats: never change these.
func storedRows(t *testing.T, b *bank) {
	row := func(hash, steps string) string {
		return b.bytes(hash) + ", " + b.bytes("e3b0c44298fc1c149afbf4c8996fb924") + ", 32503680000000, '" + steps + "'"
	}
	const own, page, key = "1ce55cf4835a3292f2b6522d37532b9b", "8483cc47069003c235a5d4933fa19a60", "0b0f3c0e-5d0c-4b53-9d6e-3f1f0c6a7b21"
	for _, rows := range [][]string{
		{row(own, `{"version":1,"steps":{"key:charge":{"attempt":"AAAAAAAAAAAAAAAA","result":"`+key+`"},"pay":{"attempt":"AAAAAAAAAAAAAAAA","result":42}}}`)},
		{
			row(page, `[{"name":"pay","attempt":"AAAAAAAAAAAA","result":42}]`),
			row(own, `{"version":2,"stamp":"BBBBBBBBBBBB","pages":1,"log":[{"name":"key:charge","attempt":"AAAAAAAAAAAA","key":"`+key+`","state":"unsettled"}]}`),
		},
	} {
		b.must(`DELETE FROM idempotency_steps`)
		b.insert(rows...)
		ctx := b.attempt("k")
		id, err := b.do(ctx, "pay", b.never)
		require.NoError(t, err)
		assert.Equal(t, 42, id)
		sent, err := b.call(ctx, "charge", echo)
		require.NoError(t, err)
		assert.Equal(t, key, sent)
	}
	b.must(`DELETE FROM idempotency_steps`)
	b.insert(row(own, `{"version":1,"steps":{"order":{"result":1}}}`+"\n"+`{"version":2,"log":[{"name":"pay","state":"torn"}]}`))
	assert.Equal(t, []store.Step{{Name: "order"}, {Name: "pay", Torn: true}}, b.journal("k").Steps)
}

func TestSQLiteDatabaseOfUTF16(t *testing.T) {
	b := &bank{t: t, target: sqliteTarget("", "_pragma=encoding('UTF-16le')")}
	addr, connect := b.locate(t)
	b.pool = connect(t, addr)
	b.must(`CREATE TABLE payments (id INTEGER)`)
	require.Equal(t, 1, b.count(`pragma_encoding WHERE encoding = 'UTF-16le'`))
	b.configure(sqlonce.Config{})
	for range 2 {
		ctx := b.attempt("k")
		for n := range 40 { // rows and marks of odd and even lengths
			_, err := b.do(ctx, strings.Repeat("a", n+1), record)
			require.NoError(t, err)
		}
	}
	assert.Equal(t, 40, b.count("payments"))
}
