package core

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/time/rate"

	"github.com/oapi-idempotency/oapi-idempotency/store"
)

const maxBacklogBytes = 64 << 20

var (
	errBacklogFull = errors.New("the backlog is full")
	errShutDown    = errors.New("the plugin was shut down")
)

// A backlog tries failed writes again, until the store takes them or their keys
// expire.
type backlog struct {
	limit    int
	onChange func(change int)
	onDrop   func(operation string)
	closed   context.Context
	stop     context.CancelFunc
	workers  sync.WaitGroup
	flood    rate.Sometimes // of lines about dropped withdrawals
	bytes    atomic.Int64

	mu      sync.Mutex
	waiting map[store.Owner]bool
	dropped int // since the backlog was closed
}

func newBacklog(cfg Config) *backlog {
	closed, stop := context.WithCancel(context.Background())
	b := &backlog{
		limit: cmp.Or(cfg.MaxBacklog, 4096), onChange: cfg.Backlog, onDrop: cfg.Dropped, closed: closed, stop: stop,
		flood: rate.Sometimes{Interval: time.Second}, waiting: map[store.Owner]bool{},
	}
	if b.onChange == nil {
		b.onChange = func(int) {}
	}
	return b
}

func (b *backlog) add(w write) {
	if err := b.admit(w); err != nil {
		b.drop(w, err)
	}
}

func (b *backlog) admit(w write) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	room := b.limit
	if w.lease == nil {
		// Every request of an outage leaves one of these, and answers matter more.
		room = (room + 1) / 2
	}
	switch {
	case b.closed.Err() != nil:
		return errShutDown
	case len(b.waiting) >= room:
		return errBacklogFull
	case len(w.answer) > len(w.op.Unreplayable) && b.bytes.Load()+int64(len(w.answer)) > maxBacklogBytes:
		w.alarm("dropped an answer that the store did not take; its key will be unreplayable", errBacklogFull)
		w.answer = w.op.Unreplayable
	}
	size := int64(len(w.answer))
	b.waiting[w.Owner] = true
	b.bytes.Add(size)
	b.onChange(+1)
	b.workers.Go(func() {
		err := b.persist(&w)
		if err != nil {
			b.drop(w, err)
		}
		b.bytes.Add(-size)
		b.remove(w.Owner, err != nil)
	})
	return nil
}

func (b *backlog) persist(w *write) error {
	if w.lease != nil && !w.undecided {
		w.warn("the store did not take the end of an attempt; trying again in the background")
	}
	ctx, cancel := context.WithCancel(w.ctx) // the steps may need its values
	defer cancel()
	defer context.AfterFunc(b.closed, cancel)()
	pause := backoff.ExponentialBackOff{
		InitialInterval: 20 * time.Millisecond, MaxInterval: 500 * time.Millisecond, Multiplier: 2, RandomizationFactor: 0.5,
	}
	for leaseEnd := time.Now().Add(w.Lease); ; {
		err := w.try(ctx)
		if now := time.Now(); err == nil || now.After(leaseEnd) && now.After(w.Expires) {
			return err
		}
		select {
		case <-time.After(pause.NextBackOff()):
		case <-b.closed.Done():
			return errShutDown
		}
	}
}

func (b *backlog) remove(owner store.Owner, dropped bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.waiting, owner)
	if dropped && b.closed.Err() != nil {
		b.dropped++
	}
	b.onChange(-1)
}

func (b *backlog) drop(w write, why error) {
	if w.lease != nil {
		w.lease.advance(over)
		w.alarm("dropped the end of an attempt; its key will count as abandoned", why)
	} else {
		b.flood.Do(func() {
			w.alarm("dropped the withdrawal of a claim; if the store applied that, its key will count as abandoned", why)
		})
	}
	if b.onDrop != nil {
		b.onDrop(w.op.ID)
	}
}

// has reports whether a write of the owner is waiting.
func (b *backlog) has(owner store.Owner) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.waiting[owner]
}

func (b *backlog) size() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.waiting)
}

// close drops the writes that are still waiting, and returns their number.
func (b *backlog) close() int {
	b.mu.Lock()
	b.stop()
	b.mu.Unlock()
	b.workers.Wait()
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.dropped
}
