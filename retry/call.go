package retry

import (
	"errors"
	"fmt"
	"net/http"
)

// ErrOutcomeUnknown is found, by [errors.Is], in the error of a call that may
// have had its effect but has no answer to show. Do not repeat such a call with
// a new key: repeat it with [Key], or look up what happened.
var ErrOutcomeUnknown = errors.New("the request may have had its effect")

// A Call tells how a call went.
type Call struct {
	// Key is the key that every try carried. It is empty for an unmarked
	// operation.
	Key string
	// Tries is how often the request was given to the underlying [Doer].
	// Within one try, net/http may resend it after a kept-alive connection dies.
	Tries int
	// Replayed reports whether the server marked its answer as a replay.
	Replayed bool
}

// An Error is the error of a call to a marked operation that was left without an
// answer. An answer that generated code cannot decode gives that code's own error.
type Error struct {
	Call
	// Operation is the operationId.
	Operation string
	// Err is the cause. It wraps [ErrOutcomeUnknown] where that applies, and
	// the error of the transport or the context.
	Err error
	// Last is what the last try was answered, if anything. It is for people and
	// logs: it may not be the handler's, and need not tell what became of the call.
	// Its body is in memory, and may be cut short.
	Last *http.Response
}

// Error includes the key, so that a logged failure can be followed up.
func (e *Error) Error() string {
	return fmt.Sprintf("%s (key %q, tries: %d): %v", e.Operation, e.Key, e.Tries, e.Err)
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// Permanent marks an error by which a [Doer], or an [http.Client]'s Transport, says
// that it has not sent a request and that another try would not help, as when it is
// refused a token. The call then ends at once, in an error that wraps err. Permanent
// returns nil if err is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{err}
}

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }
