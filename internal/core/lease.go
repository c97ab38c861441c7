package core

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/oapi-idempotency/oapi-idempotency/internal/core/attempt"
	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// A Lease is a claim that won. It holds the key from the start of the handler until
// the store knows how that ended.
type Lease struct {
	claim
	attempt attempt.Run // the handler's side
	cancel  context.CancelCauseFunc

	renewing sync.Mutex // held during a renewal
	failing  bool       // the last renewal failed
	// A key that is [Rules.Unrivalled] is untold until its first renewal, and unclaimed
	// until one has succeeded.
	untold    atomic.Bool
	unclaimed bool

	mu      sync.Mutex
	state   leaseState
	renewal *time.Timer
}

// A leaseState only ever moves down this list.
type leaseState int

const (
	running  leaseState = iota // the handler runs
	settling                   // it has ended, and the store is yet to learn how
	over                       // there is nothing left to renew
	lost                       // another attempt has the key
)

func newLease(c *claim) *Lease {
	l := &Lease{claim: *c, unclaimed: c.op.Unrivalled}
	l.untold.Store(l.unclaimed)
	l.attempt = attempt.Run{
		Host: &c.op.core.host, Operation: c.op.ID, Rerun: c.op.Rerun, Lease: l,
		Key: c.Key, Fingerprint: c.Fingerprint, Former: c.former, Expires: c.Expires, Started: c.Origin.Started,
	}
	return l
}

// Start begins to renew the lease, and returns the handler's context. That has the
// request's values and deadline, and ends if another attempt takes the key.
func (l *Lease) Start() context.Context {
	ctx, cancel := context.WithCancelCause(l.ctx)
	l.cancel = cancel
	if !l.deadline.IsZero() {
		var stop context.CancelFunc
		ctx, stop = context.WithDeadline(ctx, l.deadline)
		l.cancel = func(cause error) { cancel(cause); stop() }
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.renewal = time.AfterFunc(l.Lease/3, func() { _ = l.renew(l.ctx) })
	return attempt.With(ctx, &l.attempt)
}

// Voided reports whether a step has found that the handler's answer will not stand.
func (l *Lease) Voided() bool { return l.attempt.Report().Finding != 0 }

// Warn logs a line about the attempt.
func (l *Lease) Warn(message string) { l.warn(message) }

// Confirm implements [attempt.Lease].
func (l *Lease) Confirm(ctx context.Context) (err error) {
	if !l.untold.Load() || time.Since(l.Origin.Started) >= l.Lease/3 {
		err = l.renew(ctx)
	}
	if l.current() != running { // as for a handler that middleware has left behind
		return store.ErrLost
	}
	return err
}

// HoldsSQL implements [attempt.Witness].
func (l *Lease) HoldsSQL() (query string, args []any) {
	if w, can := store.As[store.Witness](l.op.core.cfg.Store); can && l.current() == running && !l.untold.Load() {
		return w.HoldsSQL(l.Attempt)
	}
	return "", nil
}

// renew restarts the lease, and sets the time of the next renewal.
func (l *Lease) renew(ctx context.Context) error {
	l.renewing.Lock()
	defer l.renewing.Unlock()
	if l.current() >= over {
		return store.ErrLost
	}
	err := l.extend(ctx)
	switch {
	case err == nil:
		l.renewIn(l.Lease / 3)
	case !errors.Is(err, store.ErrLost):
		if !l.failing {
			l.alarm("a lease could not be renewed; trying again", err)
		}
		l.renewIn(l.Lease / 10)
	case l.current() == running: // afterwards, the attempt's own answer may be what is in the way
		l.lose()
	}
	l.failing = err != nil
	return err
}

func (l *Lease) extend(ctx context.Context) error {
	if !l.unclaimed {
		return l.op.core.cfg.Store.Renew(ctx, l.Attempt)
	}
	l.untold.Store(false)
	held, err := l.op.core.cfg.Store.Claim(ctx, l.Attempt)
	if err == nil && held.Owner != l.Owner {
		err = store.ErrLost
	}
	l.unclaimed = err != nil
	return err
}

// endUntold ends the lease and reports true, if the store has never heard of it.
func (l *Lease) endUntold() bool {
	if !l.untold.Load() {
		return false
	}
	l.renewing.Lock()
	defer l.renewing.Unlock()
	if l.untold.Load() {
		l.advance(over)
	}
	return l.untold.Load()
}

func (l *Lease) renewIn(d time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.state < over {
		l.renewal.Reset(d)
	}
}

// lose reports, once, that another attempt has the key.
func (l *Lease) lose() {
	if l.advance(lost) {
		l.alarm("lost the lease while the handler ran; the request may have run twice, and this answer is not stored", store.ErrLost)
		l.cancel(store.ErrLost)
	}
}

// advance moves the state on, and reports whether it is new.
func (l *Lease) advance(state leaseState) (changed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if state >= over {
		l.renewal.Stop()
	}
	changed = state > l.state
	l.state = max(l.state, state)
	return changed
}

func (l *Lease) current() leaseState {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state
}

// Revisit returns a context for middleware that sees a request again whose record is
// done. A step that it asks for gets its first result.
func (op *Operation) Revisit(ctx context.Context, key store.Key, done store.Record) context.Context {
	return attempt.With(ctx, &attempt.Run{
		Host: &op.core.host, Operation: op.ID, Rerun: op.Rerun, Lease: settled{},
		Key: key, Fingerprint: done.Fingerprint, Expires: done.Expires, Started: time.Now(),
	})
}

// settled is the hold on a key that no attempt can take.
type settled struct{}

func (settled) Confirm(context.Context) error { return nil }
