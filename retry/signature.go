package retry

import (
	"encoding/json"
	"strings"

	"github.com/oapi-idempotency/oapi-idempotency/policy"
)

// A signature tells one of the policy's errors from other answers with its status.
type signature struct {
	policy.Error
	headers  map[string]string
	envelope any // decoded JSON

	// own is the placeholder, if any, whose text no handler would send: a code or a
	// message that speaks of idempotency. A code such as INTERNAL is anybody's.
	own, ownText string
}

func newSignature(p *policy.Policy, f policy.Failure) signature {
	s := signature{Error: p.Answer(f), headers: p.ErrorHeaders[f]}
	_ = json.Unmarshal([]byte(s.Envelope.Body), &s.envelope) // Validate saw that it is JSON
	isOwn := func(text string) bool { return strings.Contains(strings.ToLower(text), "idempoten") }
	switch {
	case s.has("$code") && isOwn(s.Code):
		s.own, s.ownText = "$code", s.Code
	case s.has("$message") && isOwn(s.Message):
		s.own, s.ownText = "$message", s.Message
	}
	return s
}

// proves reports whether a can only be this error.
func (s signature) proves(a *answer) bool {
	return a.StatusCode == s.Status && s.own != "" && s.says(a, s.own, s.ownText)
}

// resembles reports whether a may be this error, which has no words of its own.
func (s signature) resembles(a *answer) bool {
	switch {
	case a.StatusCode != s.Status || s.own != "":
		return false
	case s.has("$code"):
		return s.says(a, "$code", s.Code)
	}
	return (!s.has("$message") || s.says(a, "$message", s.Message)) && (len(s.headers) == 0 || s.hasHeaders(a))
}

// hasHeaders reports whether the error has fixed headers, and a has them all.
func (s signature) hasHeaders(a *answer) bool {
	for name, value := range s.headers {
		if a.Header.Get(name) != value {
			return false
		}
	}
	return len(s.headers) > 0
}

func (s signature) has(placeholder string) bool {
	return holds(s.envelope, s.envelope, placeholder, placeholder)
}

// says reports whether a has a text, or nil for nothing, where the envelope has a placeholder.
func (s signature) says(a *answer, placeholder string, text any) bool {
	var doc any
	_ = json.Unmarshal(a.head, &doc) // what is not JSON has nothing there
	return holds(s.envelope, doc, placeholder, text)
}

func holds(envelope, doc any, placeholder string, text any) (found bool) {
	switch envelope := envelope.(type) {
	case map[string]any:
		members, _ := doc.(map[string]any)
		for name, member := range envelope {
			found = found || holds(member, members[name], placeholder, text)
		}
	case []any:
		items, _ := doc.([]any)
		items = append(items, make([]any, len(envelope))...) // in case it is shorter
		for i, item := range envelope {
			found = found || holds(item, items[i], placeholder, text)
		}
	}
	return found || envelope == placeholder && doc == text
}
