package engine

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/oapi-idempotency/oapi-idempotency/internal/core"
	"github.com/oapi-idempotency/oapi-idempotency/internal/core/attempt"
	"github.com/oapi-idempotency/oapi-idempotency/internal/format/answer"
	"github.com/oapi-idempotency/oapi-idempotency/internal/format/scopes"
	"github.com/oapi-idempotency/oapi-idempotency/plugin/idem"
	"github.com/oapi-idempotency/oapi-idempotency/policy"
	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// A Guard is the engine on one route. This file is the way of a request: key, scope,
// fingerprint, claim, run or replay, settle.
type Guard[C any] struct {
	engine *Engine[C]
	op     *operation // nil if the route is not marked
}

// An exchange is one request on its way through a guard.
type exchange[C any] struct {
	*Engine[C]
	op      *operation
	c       C
	next    func(C) error
	body    body
	memory  share
	prints  fingerprints
	reach   Reach
	outcome idem.Outcome // set as it goes, since a handler that panics has one too
}

// A Reach is how far a request got, which says whose error [Guard.Serve] returns.
type Reach int

// The reaches.
const (
	Stopped  Reach = iota // by the plugin: an error is a hook's or an [idem.Error], and is yet to be rendered
	PassedOn              // the answer, and any error, are the router's business
	Recorded              // the client has been answered: an error is the handler's, and has been rendered
)

// Marked reports whether the route's operation is.
func (g *Guard[C]) Marked() bool { return g.op != nil }

// Serve answers a request, by calling next or in its place.
func (g *Guard[C]) Serve(c C, next func(C) error) (Reach, error) {
	if g.op == nil {
		return PassedOn, g.engine.runKeyless(c, next)
	}
	x := &exchange[C]{Engine: g.engine, op: g.op, c: c, next: next, memory: share{of: g.engine.budget}, outcome: idem.Errored}
	defer x.memory.giveBack()
	if observe := x.cfg.Observer.Request; observe != nil {
		ctx, done := observe(x.request().Context(), x.op.ID)
		defer func() { done(x.outcome) }()
		defer x.restore(c, x.switchTo(ctx, c))
	}
	err := x.serve()
	if f, ok := err.(refused); ok { //nolint:errorlint // never wrapped
		x.outcome = idem.Outcome(f)
		return Stopped, x.refuse(policy.Failure(f))
	}
	return x.reach, err
}

func (x *exchange[C]) serve() error {
	key, err := x.key()
	switch {
	case err != nil:
		return err
	case key == "" && x.op.Required:
		return refused(policy.Missing)
	case key == "":
		return x.runUnprotected()
	}

	scope, err := x.cfg.Scope(x.c)
	switch {
	case errors.Is(err, idem.ErrAnonymous) && x.op.NoFingerprint:
		return x.op.miswired(x.request(), errAnonymousSender)
	case errors.Is(err, idem.ErrAnonymous):
		return x.runUnprotected()
	case err != nil:
		return err
	case len(scope) == 0 || slices.Contains(scope, ""):
		return x.op.miswired(x.request(), errEmptyScope)
	}
	if err := x.readBody(scope); err != nil {
		return err
	}
	if err := x.fingerprint(); err != nil {
		return err
	}
	if x.op.PerPath {
		scope = scopes.OfPath(scope, x.prints.sent.URL.Path)
	}

	r := core.Request{Key: store.NewKey(scope, key), Fingerprint: x.prints.own, Former: &x.prints, ID: x.requestID()}
	credential := x.op.credential(x.request(), key)
	v := x.op.keys.Begin(x.request().Context(), r)
	x.memory.arrived()
	switch {
	case v.Refusal != "":
		return refused(v.Refusal)
	case v.Lease == nil:
		return x.replay(r.Key, v.Record, credential)
	case v.Lease.Fingerprint != x.prints.own:
		return x.run(v.Lease, "") // it goes on with the record of an earlier release
	default:
		return x.run(v.Lease, credential)
	}
}

func (x *exchange[C]) runUnprotected() error {
	x.outcome, x.reach = idem.Unprotected, PassedOn
	return x.runKeyless(x.c, x.next)
}

// runKeyless lets steps know that the request has come through the plugin.
func (e *Engine[C]) runKeyless(c C, next func(C) error) error {
	defer e.restore(c, e.switchTo(attempt.Keyless(e.adapter.Request(c).Context(), e.core.Host()), c))
	return next(c)
}

// run calls the handler with its answer held back, settles the key, and only then
// lets the client have the answer.
func (x *exchange[C]) run(l *core.Lease, credential answer.Credential) error {
	rec := x.record(l)
	rec.answer.Credential = credential
	defer x.restore(x.c, x.switchTo(rec.progress.track(l.Start()), x.c))

	returned := false
	defer func() { // does not recover, so a panic keeps its stack
		if !returned {
			x.outcome = idem.Outcome(l.Settle(rec.panicked()).Name())
		}
	}()
	err := x.adapter.Run(x.c, x.next, rec)
	returned = true

	o := l.Settle(rec.finish())
	x.outcome, x.reach = idem.Outcome(o.Name()), Recorded
	switch {
	case o.Instead != "":
		if rec.retract() {
			if failed := x.refuse(policy.Failure(o.Instead)); failed != nil {
				x.reach = Stopped
				return failed
			}
		}
	case rec.guessed && o.Alone && o.Fate != core.Stored:
		rec.reset(rec.unrendered)
		x.reach = PassedOn // outer middleware may know the error better
	case rec.guessed && o.Fate == core.Stored:
		x.op.explainTooLate(x.request().Context())
		fallthrough
	default:
		rec.deliver()
	}
	return err
}

func (x *exchange[C]) request() *http.Request { return x.adapter.Request(x.c) }

// switchTo gives c's request the context, and returns the request that it had.
func (e *Engine[C]) switchTo(ctx context.Context, c C) (old *http.Request) {
	old = e.adapter.Request(c)
	e.adapter.SetRequest(c, old.WithContext(ctx))
	return old
}

func (e *Engine[C]) restore(c C, old *http.Request) {
	if form := e.adapter.Request(c).MultipartForm; form != old.MultipartForm {
		old.MultipartForm = form // net/http removes its files
	}
	e.adapter.SetRequest(c, old)
}
