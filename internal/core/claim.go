package core

import (
	"context"
	"errors"
	"time"

	"github.com/oapi-idempotency/oapi-idempotency/internal/core/attempt"
	"github.com/oapi-idempotency/oapi-idempotency/internal/format/attemptid"
	"github.com/oapi-idempotency/oapi-idempotency/internal/format/owner"
	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// A Request is a call that has a key.
type Request struct {
	Key         store.Key
	Fingerprint store.Fingerprint
	// Former, unless it is nil, knows the other fingerprints that an earlier release
	// gave this request.
	Former attempt.Former
	// ID is the request's own, for operators.
	ID string
}

// A Refusal is why a request gets no answer of its own. The values are those of
// policy.Failure.
type Refusal string

// The refusals.
const (
	Reused      Refusal = "reused"
	InFlight    Refusal = "inFlight"
	Unavailable Refusal = "unavailable"
	Unknown     Refusal = "unknown"
)

// A Verdict is one of three things: a refusal, a lease to run under, or else a record
// whose answer is to be replayed.
type Verdict struct {
	Refusal Refusal
	Lease   *Lease
	store.Record
}

// Begin gives the verdict on a request, after waiting for the one that it duplicates
// for as long as the operation and ctx allow. If there is a lease, the caller must
// start it and settle it.
func (op *Operation) Begin(ctx context.Context, r Request) Verdict {
	v := op.ask(ctx, r)
	if v.Refusal == InFlight && op.Wait > 0 {
		return op.core.waiting.wait(ctx, op, r)
	}
	return v
}

// Unreadable logs that a stored answer does not decode. Its key is [Unavailable].
func (op *Operation) Unreadable(ctx context.Context, key store.Key, err error) {
	op.Log.ErrorContext(ctx, "idempotency: a record cannot be read, so its key is refused", "record", key.String(), "error", err)
}

// A claim is one try of a request for a key.
type claim struct {
	store.Attempt
	op       *Operation
	ctx      context.Context // has the request's values, but a caller that leaves interrupts nothing
	deadline time.Time       // the request's, if it has one
	former   attempt.Former
	before   Fate // what the key was
}

func (op *Operation) ask(request context.Context, r Request) (v Verdict) {
	op.core.active.Add(1)
	defer func() {
		if v.Lease == nil {
			op.core.active.Add(-1)
		}
	}()
	if op.core.closing.Load() {
		return Verdict{Refusal: Unavailable}
	}
	now := time.Now()
	c := claim{op: op, ctx: context.WithoutCancel(request), former: r.Former, Attempt: store.Attempt{
		Key:         r.Key,
		Owner:       owner.New(op.core.cfg.Steps != nil),
		Fingerprint: r.Fingerprint,
		Expires:     time.UnixMilli(now.Add(op.TTL).UnixMilli()),
		Lease:       op.Lease,
		Origin:      store.Origin{Operation: op.ID, RequestID: r.ID, Started: time.UnixMilli(now.UnixMilli())},
	}}
	c.deadline, _ = request.Deadline()
	if op.Unrivalled {
		return c.won(nil)
	}
	for range 3 {
		if v, decided := c.try(); decided {
			return v
		}
	}
	return Verdict{Refusal: InFlight} // others keep getting there first
}

// try reports false if the record changed under it, and must be read again.
func (c *claim) try() (_ Verdict, decided bool) {
	held, err := c.op.core.cfg.Store.Claim(c.ctx, c.Attempt)
	switch {
	case errors.Is(err, store.ErrUnreadable):
		c.op.Unreadable(c.ctx, c.Key, err)
		return Verdict{Refusal: Unavailable}, true
	case errors.Is(err, store.ErrFull):
		return c.unavailable(err), true
	case err != nil || held.Owner == c.Owner:
		return c.won(err), true
	case held.Fingerprint != c.Fingerprint && (c.former == nil || !c.former.Was(held.Fingerprint)):
		return Verdict{Refusal: Reused}, true
	case held.State == store.Done:
		return Verdict{Record: held}, true
	case held.State == store.Running, c.op.core.backlog.has(held.Owner): // whose end this server has yet to store
		return Verdict{Refusal: InFlight}, true
	case c.op.Rerun || owner.Reopens(held.Owner):
		return c.takeOver(held)
	}
	c.warn("an abandoned attempt may have had its effect; check, then resolve the key or release it")
	return Verdict{Refusal: Unknown}, true
}

// takeOver works on a copy, as the claim goes on if the record has expired meanwhile.
func (c claim) takeOver(held store.Record) (_ Verdict, decided bool) {
	c.Fingerprint, c.Expires = held.Fingerprint, held.Expires // the key's life counts from its first request
	if c.before = Abandoned; owner.Reopens(held.Owner) {
		c.before = Reopened
	}
	err := c.op.core.cfg.Store.TakeOver(c.ctx, c.Attempt, held.Owner)
	if errors.Is(err, store.ErrLost) {
		return Verdict{}, false
	}
	v := c.won(err)
	if v.Lease != nil {
		c.warn("running a request again, as its earlier attempt was abandoned")
	}
	return v, true
}

var errTooLate = errors.New("the request's deadline passed before the key was claimed")

// won returns the lease of a claim that succeeded in time. Any other is withdrawn:
// after an error the store may have applied it, or may yet, and a handler that began
// past its deadline would leave the key in doubt for nothing.
func (c *claim) won(err error) Verdict {
	if err == nil && !c.deadline.IsZero() && !time.Now().Before(c.deadline) {
		err = errTooLate
	}
	if err != nil {
		c.op.core.backlog.add(write{claim: new(*c), fate: c.before})
		return c.unavailable(err)
	}
	return Verdict{Lease: newLease(c)}
}

func (c *claim) unavailable(err error) Verdict {
	c.op.core.outage.Do(func() { c.alarm("the store is unavailable, so requests with a key are refused", err) })
	return Verdict{Refusal: Unavailable}
}

func (c *claim) warn(message string) {
	c.op.Log.WarnContext(c.ctx, "idempotency: "+message, "record", c.Key.String(), "attempt", attemptid.New(c.Key, c.Fingerprint))
}

func (c *claim) alarm(message string, err error) {
	c.op.Log.ErrorContext(c.ctx, "idempotency: "+message, "record", c.Key.String(), "attempt", attemptid.New(c.Key, c.Fingerprint), "error", err)
}
