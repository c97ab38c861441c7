package redisstore

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// A rig is a batcher on a fake clock, in front of a server that takes its time.
type rig struct {
	*batcher
	callers sync.WaitGroup

	log     sync.Mutex
	batches [][]*call
}

func newRig(latency time.Duration) *rig {
	r := new(rig)
	r.batcher = newBatcher(2*time.Second, func(ctx context.Context, calls []*call) {
		r.log.Lock()
		r.batches = append(r.batches, calls)
		r.log.Unlock()
		select {
		case <-time.After(latency):
		case <-ctx.Done():
			for _, c := range calls {
				c.err = ctx.Err()
			}
		}
	})
	return r
}

// A result is how a call ended.
type result struct {
	call *call
	err  error
	took time.Duration
}

// start returns once the call has been sent, queued or shed.
func (r *rig) start(p priority) *result {
	res := &result{call: newCall()}
	res.call.ctx, res.call.deadline, res.call.priority = context.Background(), time.Now().Add(r.timeout), p
	r.callers.Go(func() {
		start := time.Now()
		res.err = r.do(res.call)
		res.took = time.Since(start)
	})
	synctest.Wait()
	return res
}

// flood starts 50 claims and a renewal in each of so many rounds, 20 ms apart.
func (r *rig) flood(rounds int) (claims, renewals []*result) {
	for range rounds {
		for range 50 {
			claims = append(claims, r.start(claiming))
		}
		renewals = append(renewals, r.start(renewing))
		time.Sleep(20 * time.Millisecond)
	}
	return claims, renewals
}

// finish waits for the callers, and for the batches that they have left behind.
func (r *rig) finish() (sent []*call) {
	r.callers.Wait()
	time.Sleep(2 * r.timeout)
	r.log.Lock()
	defer r.log.Unlock()
	return slices.Concat(r.batches...)
}

func TestRenewalsAndSavesOvertakeClaims(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(300 * time.Millisecond)
		for range 2 * maxCalls {
			r.start(claiming)
		}
		release, save, renewal := r.start(other), r.start(saving), r.start(renewing)
		sent := r.finish()
		for i, want := range []*result{renewal, save, release} {
			require.Same(t, want.call, sent[1+i], "after the claim that found it idle")
		}
	})
}

func TestAFloodOfClaimsIsShedUnsent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(900 * time.Millisecond)
		claims, renewals := r.flood(100)
		sent := map[*call]bool{}
		for _, c := range r.finish() {
			sent[c] = true
		}
		for _, renewal := range renewals {
			require.NoError(t, renewal.err)
		}
		shed := 0
		for _, claim := range claims {
			if sent[claim.call] {
				require.NoError(t, claim.err, "a claim that is sent has time for its answer")
				continue
			}
			require.ErrorIs(t, claim.err, store.ErrFull)
			require.Less(t, claim.took, r.timeout)
			shed++
		}
		require.NotZero(t, shed)
	})
}

func TestASilentServerGetsFewBatchesAndNoNewClaims(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(time.Hour)
		for range 1500 {
			r.start(renewing)
			time.Sleep(time.Millisecond)
		}
		r.log.Lock()
		require.Less(t, len(r.batches), 10, "each takes a connection")
		r.log.Unlock()
		claim := r.start(claiming)
		r.finish()
		require.ErrorIs(t, claim.err, store.ErrFull)
		require.Zero(t, claim.took)

		probe := r.start(claiming)
		require.True(t, slices.Contains(r.finish(), probe.call), "or nobody would learn that it is back")
	})
}

func TestEachCallHasItsWholeTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(1300 * time.Millisecond)
		claims, renewals := r.flood(200)
		r.finish()
		for _, renewal := range renewals {
			require.NoError(t, renewal.err, "it left with claims that had waited longer")
		}
		for _, claim := range claims {
			if claim.err != nil {
				require.ErrorIs(t, claim.err, store.ErrFull, "it was sent too late, so its key is in doubt")
			}
		}
	})
}
