//go:build slow

package once_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/internal/core/attempt"
	"github.com/oapi-idempotency/oapi-idempotency/internal/testkit/faultproxy"
	"github.com/oapi-idempotency/oapi-idempotency/once"
	"github.com/oapi-idempotency/oapi-idempotency/once/sqlonce"
)

func TestBrokenCommit(t *testing.T) {
	eachTarget(t, isServer, map[string]func(*testing.T, *bank){
		"its reply is lost":             replyIsLost,
		"it never arrives":              commitNeverArrives,
		"it arrives after the deadline": commitArrivesLate,
		"a rerun cannot reach the row":  rerunCannotReachTheRow,
	})
}

// Each lookup that fails takes some seconds, so one target of each driver has to do.
func TestCommitThatCannotBeLookedUp(t *testing.T) {
	t.Parallel()
	some := regexp.MustCompile(`^(pgx|MariaDB),Read Committed`)
	eachTarget(t, func(tg target) bool { return some.MatchString(tg.name) }, map[string]func(*testing.T, *bank){
		"is in doubt": func(t *testing.T, b *bank) {
			var away atomic.Bool
			proxy := b.behindProxy()
			proxy.Set(func(_ context.Context, sent []byte) faultproxy.Fate {
				switch {
				case away.Load():
					return faultproxy.Cut
				case isCommit(sent):
					away.Store(true)
					return faultproxy.LoseReply
				}
				return faultproxy.Pass
			})
			ctx := b.attempt("k")
			_, err := b.do(ctx, "pay", pay)
			require.ErrorIs(t, err, once.ErrOverruled)
			assert.Equal(t, attempt.InDoubt, finding(ctx))

			proxy.Set(nil)
			_, err = b.do(b.attempt("k"), "pay", b.never)
			require.NoError(t, err)
		},
	})
}

// isCommit knows one as a query, at the end of a batch, and as pgx binds it once it is prepared.
var isCommit = regexp.MustCompile(fmt.Sprintf("(?i)commit\x00?$|\x00COMMIT\x00\x00\x00B|\x00stmtcache_%.24x\x00\x00", sha256.Sum256([]byte("COMMIT")))).Match

// behindProxy has the bank reach its database by way of a proxy.
func (b *bank) behindProxy() *faultproxy.Proxy {
	proxy, err := faultproxy.Start(b.addr)
	require.NoError(b.t, err)
	b.t.Cleanup(proxy.Close)
	b.pool = b.connect(b.t, proxy.Addr)
	b.configure(sqlonce.Config{})
	return proxy
}

// onCommit has fate decide what becomes of the next commit, which must come.
func onCommit(t *testing.T, proxy *faultproxy.Proxy, fate func(context.Context) faultproxy.Fate) {
	var seen atomic.Bool
	proxy.Set(func(ctx context.Context, sent []byte) faultproxy.Fate {
		if isCommit(sent) && !seen.Swap(true) {
			return fate(ctx)
		}
		return faultproxy.Pass
	})
	t.Cleanup(func() { assert.True(t, seen.Load(), "the proxy saw a commit") })
}

func always(fate faultproxy.Fate) func(context.Context) faultproxy.Fate {
	return func(context.Context) faultproxy.Fate { return fate }
}

func replyIsLost(t *testing.T, b *bank) {
	onCommit(t, b.behindProxy(), always(faultproxy.LoseReply))
	ctx := b.attempt("k")
	id, err := b.do(ctx, "pay", pay)
	require.NoError(t, err)
	assert.Zero(t, finding(ctx))
	paid, err := b.number(ctx, `SELECT sum(id) FROM payments`)
	require.NoError(t, err)
	assert.Equal(t, paid, id)
}

func commitNeverArrives(t *testing.T, b *bank) {
	onCommit(t, b.behindProxy(), always(faultproxy.Cut))
	ctx := b.attempt("k")
	_, err := b.do(ctx, "pay", pay)
	require.ErrorContains(t, err, "it did not commit")
	assert.Zero(t, b.trail(ctx))
	assert.Zero(t, b.count("payments"))
}

func commitArrivesLate(t *testing.T, b *bank) {
	ctx, giveUp := context.WithCancel(b.attempt("k"))
	defer giveUp()
	sent, arrive := make(chan struct{}), make(chan struct{})
	onCommit(t, b.behindProxy(), func(closing context.Context) faultproxy.Fate {
		close(sent)
		select {
		case <-arrive:
		case <-closing.Done():
		}
		return faultproxy.Pass
	})
	step := background(func() (int, error) { return b.do(ctx, "pay", pay) })
	<-sent
	giveUp()
	b.waits(step)
	close(arrive)
	if r := <-step; r.err == nil {
		assert.Equal(t, 1, b.count("payments"))
	} else { // PgBouncer can act on the driver's cancellation first
		require.ErrorContains(t, r.err, "it did not commit")
		assert.Zero(t, b.count("payments"))
	}
}

func rerunCannotReachTheRow(t *testing.T, b *bank) {
	proxy := b.behindProxy()
	_, err := b.do(b.attempt("paid"), "pay", pay)
	require.NoError(t, err)
	for key, want := range map[string]attempt.Trail{"paid": missed, "new": {}} {
		ctx := b.attempt(key)
		proxy.Set(func(context.Context, []byte) faultproxy.Fate { return faultproxy.Cut })
		_, err = b.do(ctx, "pay", b.never)
		require.ErrorContains(t, err, "locking its row")
		proxy.Set(nil)
		assert.Equal(t, want, b.trail(ctx), key)
	}
}
