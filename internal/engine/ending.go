package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"

	"github.com/oapi-idempotency/oapi-idempotency/internal/core"
)

// This file has what an adapter tells a recorder of how its handler ended, and what
// that makes of it for the core.

// Failed is for a handler that returned err. If it has not begun to answer, render
// is to do that now, since the router would do so too late for it to be stored.
// timedOut tells render that err is the request's deadline.
func (r *Recorder) Failed(err error, render func(timedOut bool)) {
	if !r.silent() {
		r.Interrupted()
		return
	}
	r.unrendered = r.Header().Clone()
	render(errors.Is(err, context.DeadlineExceeded) && r.progress.sofar().pastDue())
	if r.silent() {
		r.WriteHeader(http.StatusInternalServerError)
	}
	r.guessed = r.answer.Status == http.StatusInternalServerError && !r.streaming
}

// Interrupted is for a failure after the answer began. Unless that answer is itself
// the failure's, or plainly has its end, it has been cut short.
func (r *Recorder) Interrupted() {
	isTheFailure := r.answer.Status >= http.StatusBadRequest && !r.streaming
	if !isTheFailure && !r.complete() && !r.wholeJSON() {
		r.broken = true
	}
}

// Returned is for a handler that has no way to return an error. If it says nothing
// and its deadline has passed, it has given up, which must not pass for a 200.
func (r *Recorder) Returned() {
	if r.silent() && r.progress.sofar().pastDue() {
		r.WriteHeader(http.StatusGatewayTimeout)
	}
}

// Deferred is for a handler that has left an error for outer middleware to render.
func (r *Recorder) Deferred() {
	if r.silent() {
		r.WriteHeader(http.StatusInternalServerError)
		r.guessed, r.deferred, r.unrendered = true, true, r.Header().Clone()
	}
}

// Amended is for an answer to which outer middleware has added after it was stored.
func (g *Guard[C]) Amended(r *http.Request) { g.op.explainTooLate(r.Context()) }

func (op *operation) explainTooLate(ctx context.Context) {
	op.tooLate.Do(func() {
		op.log.WarnContext(ctx, "idempotency: a handler's error is stored as it was answered behind the plugin; if middleware before "+
			"the plugin makes answers of errors, it comes too late (move it to Routes.After)")
	})
}

func (r *Recorder) silent() bool { return r.answer.Status == 0 && !r.hijacked }

// wholeJSON reports whether the body is a JSON document that has its end.
func (r *Recorder) wholeJSON() bool {
	return !r.streaming && strings.HasPrefix(r.Header().Get("Content-Type"), "application/json") && json.Valid(r.answer.Body)
}

const unrendered = "ended in an error (if you have middleware that makes answers of those, it belongs in Routes.After)"

// finish returns the ending of a handler that has returned.
func (r *Recorder) finish() core.Ending {
	if r.deferred { // nobody knows what status it will have
		return r.ending(core.Ending{Facts: core.Facts{Class: core.Failed, Doubtful: true}, How: unrendered})
	}
	r.WriteHeader(http.StatusOK)
	if r.progress.sofar().cutShort {
		r.Interrupted()
	}
	trailers := trailers(r.before, r.Header())
	if !r.streaming {
		r.captureHeader()
	}
	r.answer.Header = append(r.answer.Header, trailers...)
	if r.broken || r.answer.Status < http.StatusOK || r.length >= 0 && !r.complete() {
		return r.brokenOff()
	}
	e := core.Ending{Facts: r.op.facts(r.answer.Status), Answer: r.answer.Encode()}
	if e.Class != core.Success {
		if e.How = "answered " + strconv.Itoa(r.answer.Status); r.guessed {
			e.How = unrendered
		}
		e.Frees = e.Frees || r.op.ReleaseRejected && !r.progress.sofar().passed
	}
	return r.ending(e)
}

// panicked returns the ending of a handler that has not. It counts as a 500, unless
// the client already has the start of another answer.
func (r *Recorder) panicked() core.Ending {
	if r.streaming {
		r.answer.Status = http.StatusOK
		return r.brokenOff()
	}
	return r.ending(core.Ending{Facts: r.op.facts(http.StatusInternalServerError), How: "panicked"})
}

func (r *Recorder) brokenOff() core.Ending {
	r.lease.Warn("an answer was too large, cut short or hijacked, and cannot be replayed")
	return r.ending(core.Ending{Facts: r.op.facts(r.answer.Status), Answer: unreplayable, How: "broke off"})
}

// ending adds to e how far the request came.
func (r *Recorder) ending(e core.Ending) core.Ending {
	m := r.progress.end()
	e.Unreached, e.TimedOut = !m.reached, m.pastDue()
	e.Denied = e.Unreached && r.denies() && (!r.op.StoreForbidden || r.answer.Status == http.StatusUnauthorized)
	if m.reached && m.inside > 0 {
		e.TimedOut, e.Running = true, r.progress.handler.Wait
	}
	return e
}

// denies reports whether the answer, if it is middleware's, turns away the caller and
// not the request. The stock validator for Gin does that with a 400, in kin-openapi's
// words. Where bodies are not compared, any answer may be to a forgery.
func (r *Recorder) denies() bool {
	status := r.answer.Status
	return status == http.StatusUnauthorized || status == http.StatusForbidden || r.op.NoFingerprint ||
		status == http.StatusBadRequest && bytes.Contains(r.answer.Body, []byte("security requirements failed"))
}

// Discard is an http.ResponseWriter that has nothing but its header. It is for a
// router that will render an error again, although that has been answered.
type Discard http.Header

// Header implements [http.ResponseWriter].
func (d Discard) Header() http.Header { return http.Header(d) }

// Write implements [http.ResponseWriter].
func (Discard) Write(p []byte) (int, error) { return len(p), nil }

// WriteHeader implements [http.ResponseWriter].
func (Discard) WriteHeader(int) {}

// Flush implements [http.Flusher].
func (Discard) Flush() {}
