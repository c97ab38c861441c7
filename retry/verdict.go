package retry

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/oapi-idempotency/oapi-idempotency/policy"
)

// A verdict is what an answer means for the call.
type verdict int

const (
	settled    verdict = iota // the answer to the request
	replayed                  // the same, from the server's records
	denied                    // final, but given before the key was looked at
	busy                      // try again
	failed                    // try again; the server broke down in the attempt
	pending                   // try again; the request may be running
	unknowable                // the server has no answer to show, and never will
)

// An operation is a marked operation, and the means to read its answers.
type operation struct {
	policy.Operation
	inFlight, unavailable, unknown, unreplayable signature
}

func newOperation(op policy.Operation) (*operation, error) {
	if err := op.Policy.Validate(); err != nil {
		return nil, err
	}
	return &operation{
		Operation:    op,
		inFlight:     newSignature(op.Policy.Answer(policy.InFlight)),
		unavailable:  newSignature(op.Policy.Answer(policy.Unavailable)),
		unknown:      newSignature(op.Policy.Answer(policy.Unknown)),
		unreplayable: newSignature(op.Policy.Answer(policy.Unreplayable)),
	}, nil
}

// judge reads an answer, whose body has been taken from it.
func (op *operation) judge(resp *http.Response, body []byte) verdict {
	status := resp.StatusCode
	switch {
	case strings.EqualFold(resp.Header.Get(op.Policy.ReplayHeader), "true"):
		return replayed
	case op.isInFlight(resp, body):
		return pending
	case op.unknown.matches(status, body), op.unreplayable.matches(status, body):
		return unknowable
	case op.unavailable.matches(status, body) && judgeStatus(status) == settled:
		return denied // under a status that is not retried, it still tells nothing of earlier tries
	}
	return judgeStatus(status)
}

func (op *operation) isInFlight(resp *http.Response, body []byte) bool {
	if op.inFlight.coded {
		return op.inFlight.matches(resp.StatusCode, body)
	}
	return resp.StatusCode == op.inFlight.Status && resp.Header.Get("Retry-After") != ""
}

func judgeStatus(status int) verdict {
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusProxyAuthRequired:
		return denied
	case http.StatusRequestTimeout, http.StatusTooEarly, http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return busy
	case http.StatusBadGateway, http.StatusGatewayTimeout:
		return pending // a gateway's way to say that its own try went unanswered
	}
	if status >= http.StatusInternalServerError {
		return failed
	}
	return settled
}

// A signature tells one of the policy's errors from a business error with the
// same status: by its code, or where the envelope has none, by all of its body.
type signature struct {
	policy.Error
	envelope any // decoded JSON
	coded    bool
}

func newSignature(e policy.Error) signature {
	s := signature{Error: e}
	_ = json.Unmarshal([]byte(e.Envelope.Body), &s.envelope) // Validate saw that it is JSON
	s.coded = !everyLeaf(s.envelope, nil, func(want, _ any) bool { return want != "$code" })
	return s
}

func (s signature) matches(status int, body []byte) bool {
	var doc any
	return status == s.Status && json.Unmarshal(body, &doc) == nil && everyLeaf(s.envelope, doc, s.agrees)
}

func (s signature) agrees(want, got any) bool {
	switch {
	case want == "$code":
		return got == s.Code
	case s.coded, want == "$requestId", want == "$status":
		return true
	case want == "$message":
		return got == s.Message
	}
	return got == want
}

// everyLeaf reports whether ok holds for each scalar in want, and whatever is in
// the same place in got.
func everyLeaf(want, got any, ok func(want, got any) bool) bool {
	switch want := want.(type) {
	case map[string]any:
		members, _ := got.(map[string]any)
		for name, member := range want {
			if !everyLeaf(member, members[name], ok) {
				return false
			}
		}
		return true
	case []any:
		items, _ := got.([]any)
		items = slices.Concat(items, make([]any, len(want)))
		for i, item := range want {
			if !everyLeaf(item, items[i], ok) {
				return false
			}
		}
		return true
	}
	return ok(want, got)
}
