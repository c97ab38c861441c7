package retry

import (
	"net/http"
	"strings"
	"sync"

	"github.com/oapi-idempotency/oapi-idempotency/internal/format/keytext"
	"github.com/oapi-idempotency/oapi-idempotency/policy"
)

// A verdict is what one answer says of its own try. What that means for the call
// depends on the tries before it.
type verdict int

const (
	succeeded  verdict = iota // the write was made
	replayed                  // the key's own answer, from the server's records
	refused                   // this try had no effect, and another would fare no better
	deferred                  // this try had no effect; try again
	unanswered                // the request may have run, or be running; try again
	doubtful                  // the write may have run, and this may not be its answer
	unknowable                // the server has no outcome to show, and never will
)

// An operation is a marked operation, and the means to read its answers.
type operation struct {
	policy.Operation
	cfg      Config
	newKey   func() string
	passedOn sync.Map // the keys that are in doubt behind a redirect

	inFlight, unavailable, unknown, unreplayable signature
}

// newOperation returns nil for one that is unmarked.
func newOperation(op policy.Operation, cfg Config) (*operation, error) {
	p := op.Policy
	if p == nil {
		return nil, nil
	}
	if err := p.Validate(); err != nil {
		return nil, err
	}
	newKey, _ := keytext.Maker(p) // where no key fits, the generator has said so
	return &operation{
		Operation:    op,
		cfg:          cfg.under(p),
		newKey:       newKey,
		inFlight:     newSignature(p, policy.InFlight),
		unavailable:  newSignature(p, policy.Unavailable),
		unknown:      newSignature(p, policy.Unknown),
		unreplayable: newSignature(p, policy.Unreplayable),
	}, nil
}

func (op *operation) judge(a *answer) verdict {
	p, status := op.Policy, a.StatusCode
	switch {
	case a.redirect != nil && isReplay(a.redirect, p) && isSuccess(status):
		return replayed // the handler sent the client there, and all went well
	case a.redirect != nil:
		return doubtful
	case isReplay(a.Response, p) && status < http.StatusInternalServerError:
		return replayed
	case isReplay(a.Response, p), op.unknown.proves(a), op.unreplayable.proves(a):
		return unknowable
	case isSuccess(status) && a.isAnothers(op.NoHTML):
		return doubtful
	case isSuccess(status):
		return succeeded
	case op.isInFlight(a):
		return unanswered
	case op.unavailable.proves(a) && status >= http.StatusInternalServerError:
		return deferred
	case op.unknown.resembles(a), op.unreplayable.resembles(a):
		return doubtful
	case status >= http.StatusInternalServerError, status == http.StatusRequestTimeout,
		p.InDoubt.Contains(status) && !p.Release.Contains(status):
		return unanswered // the handler's after its effect, or a gateway's that got no answer
	case status == http.StatusTooEarly, status == http.StatusTooManyRequests:
		return deferred
	}
	return refused
}

// isInFlight errs towards yes, which costs a business error with that status no more
// than a try. The IETF's draft knows no codes, so its servers may send none.
func (op *operation) isInFlight(a *answer) bool {
	p, s := op.Policy, op.inFlight
	byDraft := p.QuoteKey || p.Envelope == policy.IETF.Policy().Envelope
	switch {
	case a.StatusCode != s.Status:
		return false
	case s.has("$code"):
		return s.says(a, "$code", s.Code) || byDraft && s.says(a, "$code", nil)
	}
	return byDraft || a.Header.Get("Retry-After") != "" && !op.unknown.hasHeaders(a) || s.proves(a) || s.hasHeaders(a)
}

// worthQuestioning reports whether an answer with this status could come back as a
// replay, or give way to one: after a 401, a Transport may have renewed its token.
func (op *operation) worthQuestioning(status int) bool {
	return status == http.StatusUnauthorized || op.Policy.ReplayHeader != "" && !op.Policy.Release.Contains(status)
}

func isSuccess(status int) bool { return status < http.StatusMultipleChoices }

func isReplay(resp *http.Response, p *policy.Policy) bool {
	return strings.EqualFold(resp.Header.Get(p.ReplayHeader), "true")
}
