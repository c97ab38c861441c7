// Package attempt is what passes between the core and the handler that it runs, by
// way of the handler's context. Packages idem and once are its public faces.
package attempt

import (
	"context"
	"sync"
	"time"

	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// A Host is the plugin that a handler runs under, with a key or without.
type Host struct {
	// Name is that of the plugin's package, for errors.
	Name string
	// Steps is the plugin's Config.Steps, which may be nil.
	Steps Steps
	// Sealer is nil unless the plugin's store seals answers.
	Sealer store.Sealer
}

// Steps are where a plugin's handlers commit their steps. Package once makes them.
type Steps interface {
	// Trail says what steps the attempt's key has committed, by any attempt. It waits
	// for a commit that is under way. The core calls it after the handler, if that
	// has failed or would free the key; ctx has the values of the handler's.
	Trail(ctx context.Context, a *Run) (Trail, error)
}

// A Trail is what the steps know of a key, as plain facts.
type Trail struct {
	// Foreign: another request's steps have the key. The rest is then false.
	Foreign bool
	// Committed: the key has a committed step.
	Committed bool
	// Missed: this attempt neither committed one of them nor was given its result.
	Missed bool
	// Unfinished: a call to another service, or a task, has begun and has no result.
	Unfinished bool
	// Joined: a step of this attempt was committed by the handler's own transaction, so
	// the handler may have seen that commit fail although it took effect.
	Joined bool
}

// A Run is a handler's side of an attempt. It is safe for concurrent use.
type Run struct {
	*Host
	// Operation is the operationId, or a function's name.
	Operation string
	// Rerun says that the operation runs again after an abandoned attempt.
	Rerun bool

	Key         store.Key
	Fingerprint store.Fingerprint
	// Former, unless it is nil, knows the request's other fingerprints.
	Former  Former
	Expires time.Time
	// Started is when the request claimed the key, or took it over.
	Started time.Time
	// Lease is the attempt's hold on its key.
	Lease Lease

	mu      sync.Mutex
	report  Report
	journal any
}

// A Former knows the fingerprints that earlier releases gave a request, where today's
// differs. A record or a step that has one of them is this request's.
type Former interface {
	Was(store.Fingerprint) bool
}

// A Lease is an attempt's hold on its key.
type Lease interface {
	// Confirm asks the store whether the attempt still has its key. The error is
	// store.ErrLost if it has not, and any other if the store cannot say.
	Confirm(ctx context.Context) error
}

// A Witness is a [Lease] whose store may be a [store.Witness].
type Witness interface {
	// HoldsSQL returns the store's query for the attempt, or none.
	HoldsSQL() (query string, args []any)
}

// A Report is what the handler has said of its attempt.
type Report struct {
	Override Override
	Finding  Finding
}

// An Override is the handler's word on its key, which counts above its status.
type Override int

// The overrides. The zero value leaves it to the status.
const (
	Keep Override = iota + 1
	Release
)

// A Finding is what a step has learnt that voids the handler's answer, whatever
// that is.
type Finding int

// The findings, from the lightest to the gravest. The zero value is none.
const (
	// Reused: another request committed a step of this key. The caller gets
	// reused, and the key is freed.
	Reused Finding = iota + 1
	// InDoubt: nobody knows whether a step committed, or whether the attempt still
	// has its key. The caller gets inFlight, and the attempt is abandoned.
	InDoubt
	// Strayed: a rerun has left the path of an earlier attempt, or a step may have
	// committed in part. The caller gets unknown, and the attempt is abandoned.
	Strayed
	// Lost: another attempt has the key. The caller gets inFlight.
	Lost
)

// Override records the handler's word. The last one counts.
func (a *Run) Override(o Override) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.report.Override = o
}

// Find records a finding. The gravest one counts.
func (a *Run) Find(f Finding) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.report.Finding = max(a.report.Finding, f)
}

// Report returns what has been recorded so far.
func (a *Run) Report() Report {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.report
}

// Journal returns what package once keeps of a's steps, which the first call creates.
func Journal[J any](a *Run, create func() *J) *J {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.journal == nil {
		a.journal = create()
	}
	return a.journal.(*J)
}

// ContextKey is a string because strict handlers on Gin get a *gin.Context as their
// context, and by default that finds no other kind of key. Its value is a [*Run],
// or a [*Host] for a request without a key.
const ContextKey = "oapi-idempotency.attempt"

// With returns the context of a handler that runs for a.
func With(ctx context.Context, a *Run) context.Context {
	return context.WithValue(ctx, ContextKey, a) //nolint:staticcheck,revive // see ContextKey
}

// Keyless returns the context of a handler that runs under h without a key.
func Keyless(ctx context.Context, h *Host) context.Context {
	return context.WithValue(ctx, ContextKey, h) //nolint:staticcheck,revive // see ContextKey
}

// From returns the attempt in ctx, or nil if there is no key.
func From(ctx context.Context) *Run {
	a, _ := ctx.Value(ContextKey).(*Run)
	return a
}

// HostOf returns the plugin that ctx comes from, or nil if it comes from none.
func HostOf(ctx context.Context) *Host {
	if a := From(ctx); a != nil {
		return a.Host
	}
	h, _ := ctx.Value(ContextKey).(*Host)
	return h
}
