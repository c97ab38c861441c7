package funcplugin

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/oapi-idempotency/oapi-idempotency/internal/format/result"
	"github.com/oapi-idempotency/oapi-idempotency/plugin/internal/function"
	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// Options are the settings of one function. Only Name is required.
type Options struct {
	// Name is unique in the service. It is part of every key: renamed, the function
	// runs old messages again.
	Name string
	// Rerun lets a key run again after an error that is not [Final], a panic or a crash.
	// Set it if each effect of the function is a step of package once, or can be repeated.
	Rerun bool
	// KeyOnly takes any input with the same key for the same call. Without it, inputs
	// are compared as JSON, leaving out members that are zero or empty, so that a type
	// can gain a field; another input is [ErrReused].
	KeyOnly bool
	// TTL is how long a key stays bound, from its first call. It must outlast every
	// delivery of a message. The default is 7 days.
	TTL time.Duration
	// Lease is how long a process may be silent before its call counts as abandoned. A
	// live one may take as long as it needs. The default is 15 seconds.
	Lease time.Duration
	// Wait is how long a duplicate waits for the first call's result before it gets
	// [ErrInFlight]. The default is 30 seconds. If it is negative, none waits.
	Wait time.Duration
}

// A Function runs once for each key. It is safe for concurrent use.
type Function[In, Out any] struct {
	function *function.Function
	fn       func(context.Context, In) (Out, error)
	keyOnly  bool
}

// Define returns fn as a function of p's service.
//
// Its inputs and results must go to JSON and back whole, like the result of a step: one
// that would lose a field is an error. For a function without a result, use struct{}.
func Define[In, Out any](p *Plugin, opts Options, fn func(context.Context, In) (Out, error)) (*Function[In, Out], error) {
	if p == nil || fn == nil {
		return nil, errors.New("funcplugin: Define needs a plugin and a function")
	}
	service := (*function.Service)(p)
	o, err := service.Reserve(function.Options(opts))
	if err != nil {
		return nil, fmt.Errorf("funcplugin: %w", err)
	}
	return &Function[In, Out]{function: service.Function(o), fn: fn, keyOnly: o.KeyOnly}, nil
}

// Do returns the result of the key, and runs the function if there is none yet.
// [Retryable] says what to do about an error. A panic is passed on.
//
// The function gets the values and the deadline of ctx. Cancelling ctx ends a wait, but
// not a function that has begun, as that would leave its key in doubt.
func (f *Function[In, Out]) Do(ctx context.Context, key string, input In) (Out, error) {
	fingerprint, err := f.identify(key, input)
	if err != nil {
		var none Out
		return none, fmt.Errorf("funcplugin: %s: %w", f.function.ID, f.function.Reject(ctx, err))
	}
	return function.Decode[Out](f.function.Call(ctx, key, fingerprint, func(ctx context.Context) (result.Result, error) {
		return function.Encode(f.fn(ctx, input))
	}))
}

func (f *Function[In, Out]) identify(key string, input In) (fingerprint store.Fingerprint, err error) {
	switch {
	case strings.TrimSpace(key) == "":
		return fingerprint, errors.New("its key is blank")
	case f.keyOnly:
		return function.AnyInput, nil
	}
	if fingerprint, err = result.Fingerprint(input); err != nil {
		err = fmt.Errorf("its input: %w", err)
	}
	return fingerprint, err
}
