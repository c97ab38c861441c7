package function

import (
	"errors"
	"slices"

	"github.com/oapi-idempotency/oapi-idempotency/internal/core"
)

// The errors, which package funcplugin describes.
var (
	ErrInFlight    = errors.New("another call with this key has not finished")
	ErrReused      = errors.New("the key has been used with another input")
	ErrUnknown     = errors.New("the outcome of the call with this key is unknown")
	ErrUnavailable = errors.New("the key cannot be checked, so the function did not run")
	errInvalid     = errors.New("the call is invalid")
)

// Invalid returns the error of a call that is wrong in itself, and has not run.
func Invalid(cause error) error { return &overruled{errInvalid, cause} }

var refusals = map[core.Refusal]error{
	core.InFlight: ErrInFlight, core.Reused: ErrReused, core.Unknown: ErrUnknown, core.Unavailable: ErrUnavailable,
}

// A Final is an error that is a function's answer.
type Final struct{ Err error }

func (f *Final) Error() string { return f.Err.Error() }
func (f *Final) Unwrap() error { return f.Err }

// An overruled error is the plugin's word on a call, which counts whatever its cause says.
type overruled struct{ word, cause error }

func (o *overruled) Error() string   { return o.word.Error() + ": " + o.cause.Error() }
func (o *overruled) Unwrap() []error { return []error{o.word, o.cause} }

// IsFinal is funcplugin.IsFinal.
func IsFinal(err error) bool { return comesDownTo(err) }

// Retryable is funcplugin.Retryable.
func Retryable(err error) bool {
	return err != nil && !comesDownTo(err, ErrUnknown, ErrReused, errInvalid)
}

// comesDownTo reports whether err wraps a [Final] or one of the words. Of errors that are
// joined, each must: one item's refusal must not pass for the end of a whole batch.
func comesDownTo(err error, words ...error) bool {
	switch err := err.(type) { //nolint:errorlint // errors.As is content with one of several
	case *Final:
		return true
	case *overruled:
		return slices.Contains(words, err.word)
	case interface{ Unwrap() error }:
		return comesDownTo(err.Unwrap(), words...)
	case interface{ Unwrap() []error }:
		parts := err.Unwrap()
		return len(parts) > 0 && !slices.ContainsFunc(parts, func(part error) bool { return !comesDownTo(part, words...) })
	}
	return slices.Contains(words, err)
}
