package policy

import "net/http"

// A Failure is a reason for which the plugin answers in the handler's place.
// Its value is its name under the extension's errors setting.
type Failure string

// The failures. None of them is stored, and none binds a key.
const (
	Missing      Failure = "missing"      // no key, where one is required
	Invalid      Failure = "invalid"      // a key that the policy does not allow
	Reused       Failure = "reused"       // the key is bound to another request
	InFlight     Failure = "inFlight"     // the same request is still running
	TooLarge     Failure = "tooLarge"     // the body is over MaxRequestBytes
	Unavailable  Failure = "unavailable"  // the store failed; the handler did not run
	Unknown      Failure = "unknown"      // an abandoned attempt may have had its effect
	Unreplayable Failure = "unreplayable" // the handler ran, but its answer was not kept
)

// Failures returns every failure, in a fixed order.
func Failures() []Failure {
	return []Failure{Missing, Invalid, Reused, InFlight, TooLarge, Unavailable, Unknown, Unreplayable}
}

// An Error is the answer to a [Failure].
type Error struct {
	Status  int
	Code    string
	Message string
	// Envelope, when it is not zero, is used instead of the policy's.
	Envelope Envelope
}

func defaultErrors() map[Failure]Error {
	return map[Failure]Error{
		Missing: {
			Status: http.StatusBadRequest, Code: "idempotency_key_required",
			Message: "This request needs an idempotency key",
		},
		Invalid: {
			Status: http.StatusBadRequest, Code: "idempotency_key_invalid",
			Message: "The idempotency key is not valid: send one key, of the allowed length and format, without control characters",
		},
		Reused: {
			Status: http.StatusBadRequest, Code: "idempotency_key_reused",
			Message: "This idempotency key was already used for a different request",
		},
		InFlight: {
			Status: http.StatusConflict, Code: "idempotency_in_flight",
			Message: "A request with this idempotency key is still being processed",
		},
		TooLarge: {
			Status: http.StatusRequestEntityTooLarge, Code: "idempotency_request_too_large",
			Message: "The body is too large for a request with an idempotency key",
		},
		Unavailable: {
			Status: http.StatusServiceUnavailable, Code: "idempotency_store_unavailable",
			Message: "The idempotency key could not be checked, so this request was not run; send it again with the same key",
		},
		Unknown: {
			Status: http.StatusConflict, Code: "idempotency_outcome_unknown",
			Message: "An earlier request with this idempotency key was interrupted and may have taken effect",
		},
		Unreplayable: {
			Status: http.StatusConflict, Code: "idempotency_response_unavailable",
			Message: "The request with this idempotency key was processed, but its response cannot be repeated",
		},
	}
}
