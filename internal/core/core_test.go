package core

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/store"
	"github.com/oapi-idempotency/oapi-idempotency/store/memstore"
)

// A watchedStore counts claims, fails while it is away, and is slow to take keys over.
type watchedStore struct {
	store.Store
	claims   atomic.Int64
	away     atomic.Bool
	unsaving atomic.Bool
	takeOver time.Duration
}

func (s *watchedStore) Claim(ctx context.Context, a store.Attempt) (store.Record, error) {
	if s.claims.Add(1); s.away.Load() {
		return store.Record{}, errors.New("the store is away")
	}
	return s.Store.Claim(ctx, a)
}

func (s *watchedStore) Save(ctx context.Context, a store.Attempt, answer []byte) error {
	if s.unsaving.Load() {
		return errors.New("the store is away")
	}
	return s.Store.Save(ctx, a, answer)
}

func (s *watchedStore) TakeOver(ctx context.Context, a store.Attempt, from store.Owner) error {
	time.Sleep(s.takeOver)
	return s.Store.TakeOver(ctx, a, from)
}

// onFakeClock runs a test on an operation whose keys last an hour.
func onFakeClock(t *testing.T, test func(*testing.T, *Operation, *watchedStore)) {
	synctest.Test(t, func(t *testing.T) {
		records := &watchedStore{Store: memstore.New()}
		c, err := New(Config{Store: records, Logger: slog.New(slog.DiscardHandler)})
		require.NoError(t, err)
		test(t, c.Operation(Rules{TTL: time.Hour, Lease: time.Minute, Wait: 30 * time.Second, Rerun: true}), records)
		require.NoError(t, c.Shutdown(t.Context()))
	})
}

func request(n int) Request { return Request{Key: store.NewKey(nil, strconv.Itoa(n))} }

func start(t *testing.T, op *Operation, r Request) *Lease {
	l := op.Begin(t.Context(), r).Lease
	require.NotNil(t, l)
	l.Start()
	return l
}

var success = Ending{Answer: []byte("paid")}

func TestAKeyThatExpiresDuringItsTakeoverGetsAWholeLife(t *testing.T) {
	onFakeClock(t, func(t *testing.T, op *Operation, records *watchedStore) {
		start(t, op, request(1)).Settle(Ending{Facts: Facts{Class: Failed}})
		time.Sleep(time.Hour - time.Second)
		records.takeOver = 2 * time.Second
		start(t, op, request(1)).Settle(success)
		time.Sleep(time.Hour - time.Minute)
		assert.Equal(t, success.Answer, op.Begin(t.Context(), request(1)).Answer)
	})
}

func TestManyWaitersOnManyKeysAreCheapAndOutlastAHiccup(t *testing.T) {
	onFakeClock(t, func(t *testing.T, op *Operation, records *watchedStore) {
		var (
			leases  []*Lease
			waiters sync.WaitGroup
			answers atomic.Int64
		)
		for n := range 5000 {
			leases = append(leases, start(t, op, request(n)))
			waiters.Go(func() {
				if string(op.Begin(t.Context(), request(n)).Answer) == "paid" {
					answers.Add(1)
				}
			})
		}
		time.Sleep(time.Second)
		records.claims.Store(0)
		time.Sleep(10 * time.Second)
		assert.InDelta(t, 1000, records.claims.Load()/10, 200, "claims a second")

		records.away.Store(true)
		time.Sleep(2500 * time.Millisecond)
		records.away.Store(false)
		for _, l := range leases {
			l.Settle(success)
		}
		waiters.Wait()
		assert.EqualValues(t, 5000, answers.Load())
	})
}

func TestAThousandWaitersOnOneKeyAskAsOftenAsOne(t *testing.T) {
	onFakeClock(t, func(t *testing.T, op *Operation, records *watchedStore) {
		var waiters sync.WaitGroup
		l := start(t, op, request(1))
		for range 1000 {
			waiters.Go(func() { assert.Equal(t, success.Answer, op.Begin(t.Context(), request(1)).Answer) })
		}
		time.Sleep(time.Second)
		records.claims.Store(0)
		time.Sleep(time.Second)
		l.Settle(success)
		waiters.Wait()
		assert.InDelta(t, 11, records.claims.Load(), 1, "they share the answer too")
	})
}

func TestALeaseIsRenewedUntilTheStoreHasTheAnswer(t *testing.T) {
	onFakeClock(t, func(t *testing.T, op *Operation, records *watchedStore) {
		staysInFlight := func() {
			time.Sleep(3 * op.Lease)
			assert.Equal(t, InFlight, op.Begin(t.Context(), request(1)).Refusal)
			assert.Equal(t, Reused, op.Begin(t.Context(), Request{Key: request(1).Key, Fingerprint: store.Fingerprint{1}}).Refusal)
			held, err := records.Claim(t.Context(), store.Attempt{Key: request(1).Key})
			require.NoError(t, err)
			assert.Equal(t, store.Running, held.State, "to other servers")
		}
		l, returned := start(t, op, request(1)), make(chan struct{})
		staysInFlight()
		l.Settle(Ending{Answer: success.Answer, Running: func() { <-returned }})
		staysInFlight()
		records.unsaving.Store(true)
		close(returned)
		staysInFlight()
		records.unsaving.Store(false)
		assert.Equal(t, success.Answer, op.Begin(t.Context(), request(1)).Answer)
	})
}

func TestAKeyDoesNotExpireUnderItsHandler(t *testing.T) {
	onFakeClock(t, func(t *testing.T, op *Operation, _ *watchedStore) {
		l := start(t, op, request(1))
		time.Sleep(2 * op.TTL)
		assert.Equal(t, InFlight, op.Begin(t.Context(), request(1)).Refusal)
		l.Settle(success)
		start(t, op, request(1)).Settle(success)
	})
}
