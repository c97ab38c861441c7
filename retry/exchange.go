package retry

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"

	"github.com/cenkalti/backoff/v5"
)

// An exchange is one call to a marked operation, over all its tries.
type exchange struct {
	Call
	next Doer
	op   *operation
	req  *http.Request // the pattern of every try
	pace *pacer

	last    *http.Response // the answer to the latest try, if it had one
	inDoubt bool           // a try may have had an effect that no answer has shown
	failed  bool           // a try ended in an error of the server's own
}

// errStatus is the cause of a try that was answered, but not for good.
var errStatus = errors.New("the server answered")

// run makes the call. givenKey is the one from [Key], if any.
func (x *exchange) run(givenKey string, cfg Config) (*http.Response, error) {
	p := x.op.Policy
	x.Key = chooseKey(p, givenKey, x.req.Header.Get(p.Header))
	x.req.Header.Set(p.Header, x.Key)
	if err := makeRepeatable(x.req); err != nil {
		return nil, err
	}

	x.pace = cfg.pacer()
	resp, err := backoff.Retry(x.req.Context(), x.try,
		backoff.WithBackOff(x.pace),
		backoff.WithMaxTries(uint(max(cfg.MaxTries, 0))),
		backoff.WithMaxElapsedTime(cfg.budget(p)))
	if err != nil {
		return x.giveUp(err)
	}
	return resp, nil
}

// try sends the request once. It succeeds only with an answer that settles the
// call.
func (x *exchange) try() (*http.Response, error) {
	x.dropAnswer()
	if err := context.Cause(x.req.Context()); err != nil {
		return nil, backoff.Permanent(err)
	}
	x.Tries++

	var wire wiretap
	resp, err := x.next.Do(wire.attach(x.req))
	if err != nil {
		x.inDoubt = x.inDoubt || !wire.neverConnected()
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted || resp != nil {
			return nil, backoff.Permanent(err) // resp comes with an error when a redirect is refused
		}
		return nil, err
	}
	body, err := bufferAnswer(resp, x.op.Policy.MaxResponseBytes)
	if err != nil {
		x.inDoubt = true
		return nil, err
	}
	x.inDoubt = x.inDoubt || wire.resent()
	return x.weigh(resp, x.op.judge(resp, body))
}

// weigh notes what an answer means, and says whether to go on.
func (x *exchange) weigh(resp *http.Response, v verdict) (*http.Response, error) {
	if v == settled || v == replayed {
		x.Replayed = v == replayed
		return resp, nil
	}
	x.last = resp
	x.inDoubt = x.inDoubt || v == pending || v == unknowable
	x.failed = x.failed || v == failed
	x.pace.retryAfter = retryAfter(resp.Header)

	err := fmt.Errorf("%w %d %s", errStatus, resp.StatusCode, http.StatusText(resp.StatusCode))
	switch v {
	case unknowable:
		return nil, backoff.Permanent(fmt.Errorf("%w: it cannot show the outcome for this key", err))
	case denied:
		return nil, backoff.Permanent(err)
	default:
		return nil, err
	}
}

// giveUp ends a call that no answer settled. The caller gets the last answer only
// if that cannot pass off an earlier try's effect as a refusal.
func (x *exchange) giveUp(cause error) (*http.Response, error) {
	if permanent, ok := errors.AsType[*backoff.PermanentError](cause); ok {
		cause = permanent.Err // backoff leaves it wrapped on the last try
	}
	answered := x.last != nil && errors.Is(cause, errStatus)
	showsFailure := answered && x.last.StatusCode >= http.StatusInternalServerError
	if x.inDoubt || x.failed && !showsFailure {
		cause = fmt.Errorf("%w: %w", ErrOutcomeUnknown, cause)
	} else if answered {
		return x.last, nil
	}
	x.dropAnswer()
	return nil, cause
}

func (x *exchange) dropAnswer() {
	if x.last != nil {
		_ = x.last.Body.Close()
		x.last = nil
	}
}
