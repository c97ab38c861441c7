package function

import (
	"errors"
	"fmt"

	"github.com/oapi-idempotency/oapi-idempotency/internal/format/result"
	"github.com/oapi-idempotency/oapi-idempotency/internal/format/whole"
)

// Encode turns what a function returns into what is stored of it. The error is the
// function's own unless that is final.
func Encode[Out any](out Out, err error) (result.Result, error) {
	switch {
	case IsFinal(err):
		return result.Result{Kind: result.Final, Text: []byte(err.Error())}, nil
	case err != nil:
		return result.Result{}, err
	}
	text, err := whole.Encode(out)
	if err != nil {
		return result.Result{}, fmt.Errorf("the function ran, but its result cannot be stored: %w", err)
	}
	return result.Result{Kind: result.Value, Text: text}, nil
}

// Decode is the reverse of [Encode].
func Decode[Out any](r result.Result, err error) (out Out, _ error) {
	switch {
	case err != nil:
	case r.Kind == result.Final:
		err = &Final{errors.New(string(r.Text))}
	case r.Kind == result.Erased:
		err = fmt.Errorf("%w: it has ended, but its result was erased or could not be kept", ErrUnknown)
	default:
		if out, err = whole.Decode[Out](r.Text); err != nil {
			err = fmt.Errorf("the function has run, but its result cannot be read: %w", err)
		}
	}
	return out, err
}
