//go:build slow

package pgstore_test

import (
	"bytes"
	"context"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/internal/testkit/faultproxy"
)

func TestAStalledBatchHoldsUpNoOtherCall(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	proxy, err := faultproxy.Start(db.Addr)
	require.NoError(t, err)
	t.Cleanup(proxy.Close)
	s := sluggish(t, db.Via(proxy.Addr), patient)
	running, mark := claimed(t, s, attempt()), []byte("stall")
	var stalled atomic.Bool
	flowing, flow := context.WithCancel(t.Context())
	defer flow()
	proxy.Set(func(_ context.Context, sent []byte) faultproxy.Fate {
		if bytes.Count(sent, mark) > 1 && stalled.CompareAndSwap(false, true) {
			<-flowing.Done()
		}
		return faultproxy.Pass
	})
	var failed, ended atomic.Int32
	for range callers {
		go func() {
			if s.Save(t.Context(), attempt(), mark) != nil {
				failed.Add(1)
			}
			ended.Add(1)
		}()
	}
	require.Eventually(t, stalled.Load, patience, poll)
	for range 5 {
		require.NoError(t, s.Renew(t.Context(), running))
	}
	flow()
	require.Eventually(t, func() bool { return ended.Load() == callers }, patience, poll)
	require.Zero(t, failed.Load(), "the renewals waited until the stalled batch timed out")
}
