package retry

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"time"
)

// An exchange is one call to a marked operation, over all its tries.
//
// Two rules decide how it goes. A refusal speaks only for the try that it answers, so
// once the key may have had an effect, one is returned only as a replay. And a write
// that a redirect has passed on is not sent again, since its target may ignore keys.
type exchange struct {
	Call
	next Doer
	op   *operation
	req  *http.Request // the pattern of every try
	body source

	inDoubt    bool    // the key may have had an effect that no answer has shown
	questioned int     // the status of the latest answer that was not taken at its word
	last       *answer // the answer to the latest try, if it had one
}

var errPassedOn = errors.New("a redirect took the write to a target that may know nothing of keys, so look up what that did")

// run makes the tries. Unless it fails, the last has the call's answer.
func (x *exchange) run() error {
	if err := x.prepare(); err != nil {
		return err
	}
	if err := checkHeader(x.req.Header); err != nil {
		return err
	}
	if _, barred := x.op.passedOn.Load(x.Key); barred {
		return errPassedOn
	}
	ctx, cfg, began := x.req.Context(), x.op.cfg, time.Now()
	for interval := cfg.InitialInterval; ; interval = min(2*interval, cfg.MaxInterval) {
		if err := cmp.Or(context.Cause(ctx), x.body.unchanged()); err != nil {
			return err
		}
		wait, err := x.try()
		if x.op.Policy.ReplayCurrentState {
			wait = max(wait, time.Second) // Open Banking's read/write profile, under "Idempotency"
		}
		// Were Retry-After to replace the backoff, clients that were turned away together
		// would all return together, and "Retry-After: 0" would make them spin.
		wait += interval/2 + rand.N(interval)
		if wait >= never || x.Tries == cfg.MaxTries || time.Since(began)+wait > cfg.MaxElapsed {
			if x.last != nil && !x.inDoubt { // each try was turned away
				return nil
			}
			return err
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}

// try sends the request once. It fails unless the answer settles the call, and returns
// the least wait before another try.
func (x *exchange) try() (time.Duration, error) {
	x.last.cut()
	x.last = nil
	var wire wiretap
	req, err := wire.attach(x.req)
	if err != nil {
		return never, err
	}
	x.Tries++
	resp, err := x.next.Do(req) //nolint:bodyclose // the answer takes it over
	if err != nil {
		x.inDoubt = x.inDoubt || wire.mayHaveArrived(err)
		if isPermanent(err) || resp != nil { // resp comes with an error when a redirect is refused
			return never, err
		}
		return x.again(0, err, wire.distance(x.req.URL, err))
	}
	a, err := receive(resp, x.op.Policy)
	if err != nil {
		x.inDoubt = true
		return x.again(0, fmt.Errorf("the answer broke off: %w", err), a.distance)
	}
	x.last, x.inDoubt = a, x.inDoubt || wire.sentMoreThan(1+a.hops) || a.distance >= otherPath
	return x.weigh(a)
}

// weigh is the rest of a try that was answered.
func (x *exchange) weigh(a *answer) (time.Duration, error) {
	v := x.op.judge(a)
	if v == succeeded || v == replayed || v == refused && !x.inDoubt {
		x.Replayed = v == replayed
		return never, nil
	}
	x.inDoubt = x.inDoubt || v != deferred
	err := fmt.Errorf("the server answered %v", a)
	switch v {
	case deferred:
		return retryAfter(a.Header), err
	case unanswered:
		return x.again(retryAfter(a.Header), err, a.distance)
	case unknowable:
		x.Replayed = isReplay(a.Response, x.op.Policy)
		return never, fmt.Errorf("%w: it cannot show the outcome for this key", err)
	}
	// Were it the key's own answer, it would come back as a replay.
	err = fmt.Errorf("%w, which is not known to be the answer for this key", err)
	if x.questioned == a.StatusCode || !x.op.worthQuestioning(a.StatusCode) {
		return never, err
	}
	x.questioned = a.StatusCode
	return x.again(0, err, a.distance)
}

// again ends a try that may have had an effect. It allows another only if the write
// stayed with the operation, and otherwise bars the key for later calls too.
func (x *exchange) again(wait time.Duration, cause error, went distance) (time.Duration, error) {
	if went == samePlace {
		return wait, cause
	}
	barred, key := &x.op.passedOn, x.Key
	barred.Store(key, true)
	time.AfterFunc(x.op.Policy.TTL, func() { barred.Delete(key) })
	return never, fmt.Errorf("%w; %w", cause, errPassedOn)
}

// finish returns the result of a call whose run ended in err, which may be nil.
func (x *exchange) finish(err error) (resp *http.Response, _ error) {
	if x.last != nil {
		resp = x.last.Response
	}
	if err == nil && x.last.open {
		resp.Body = remainder{io.MultiReader(bytes.NewReader(x.last.head), resp.Body), resp.Body, &x.body}
		return resp, nil
	}
	x.last.cut()
	x.body.release()
	if err == nil {
		return resp, nil
	}
	if x.inDoubt {
		err = fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)
	}
	return nil, &Error{Call: x.Call, Operation: x.op.ID, Err: err, Last: resp}
}
