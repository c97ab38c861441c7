package once

import (
	"context"
	"fmt"

	"github.com/oapi-idempotency/oapi-idempotency/internal/core/attempt"
	"github.com/oapi-idempotency/oapi-idempotency/internal/format/whole"
	"github.com/oapi-idempotency/oapi-idempotency/internal/step"
	"github.com/oapi-idempotency/oapi-idempotency/internal/step/table"
)

// ErrOverruled is in the error of a step that has voided the handler's answer.
// Whatever the handler makes of it, its client gets the plugin's reused, inFlight or
// unknown error, and no further step runs. Just return it.
var ErrOverruled = step.ErrOverruled

// Do runs fn in a new transaction and commits it, unless the request's key has
// already committed the step of that name. Either way it returns the step's result,
// as it was stored. ctx must be the request's context, or derive from it.
//
// An error from fn is returned as it is. After a deadlock or a serialization
// failure Do calls fn again in a new transaction, up to 20 times in all, so fn
// should have no effect outside tx. If tx ends under fn, Do fails.
//
// If the commit fails, Do finds out whether it took effect after all.
func Do[Tx, T any](ctx context.Context, steps *Steps[Tx], name string, fn func(tx Tx) (T, error)) (T, error) {
	inTx := func(tx table.Tx) (T, error) { return fn(steps.driver().Unwrap(tx)) }
	return decoded[T](steps.runner().Run(ctx, nil, name, encoded(ctx, steps.runner(), name, inTx), check[T]))
}

// In is [Do] in a transaction that the caller began, in the same database, and
// will commit. Commit it also when fn was not called. Only what fn does happens
// once: whatever else is in tx happens on every attempt.
//
// If fn fails, what it did is undone and tx can go on. If tx is too old to see another
// step of the key, In fails with the database's serialization error. Run the
// transaction again then, as after any such error; the name is free again once tx has
// rolled back.
//
// If the commit fails, answer with a 5xx. The plugin does not store that for a step
// that has committed after all.
func In[Tx, T any](ctx context.Context, steps *Steps[Tx], tx Tx, name string, fn func() (T, error)) (T, error) {
	inTx := func(table.Tx) (T, error) { return fn() }
	return decoded[T](steps.runner().Run(ctx, steps.driver().Wrap(tx), name, encoded(ctx, steps.runner(), name, inTx), check[T]))
}

// Call is a step at another service. It commits a key, calls fn with that while no
// transaction is open, and commits the result. From then on a rerun gets the result;
// until then it calls fn again, with the same key. The service must honour that key
// for as long as the request's own lasts.
//
// Return a decline as a result. An error from fn is returned as it is, and leaves the
// call unsettled, as the service may have acted. Until a Call of that name has a result,
// no other step commits and no failure is stored.
func Call[Tx, T any](ctx context.Context, steps *Steps[Tx], name string, fn func(key string) (T, error)) (T, error) {
	return decoded[T](steps.runner().Call(ctx, name, encoded(ctx, steps.runner(), name, fn), check[T]))
}

// Key returns the key that [Call] would pass on, for a call whose result is not to be
// stored: a random UUID, which is the same on every attempt until the request's own
// key expires. For a request without a key it is new each time.
//
// Key is itself a step, named "key:" + name, so call it outside the others. Unlike
// them it can be called again.
func Key[Tx any](ctx context.Context, steps *Steps[Tx], name string) (string, error) {
	return steps.runner().Key(ctx, name)
}

// Unkeyed returns a context under which a step is a plain transaction that runs every
// time, as in a migration or a script. Without it, a step outside any request or
// function of a plugin is an error.
func Unkeyed(ctx context.Context) context.Context { return attempt.Keyless(ctx, step.Anywhere()) }

// AnyOrder returns a context for steps that a rerun may take in another order, or
// skip: those of goroutines, of a loop over a map, or of a get-or-create. Each still
// commits at most once, but nothing checks that a rerun keeps to the same ones.
func AnyOrder(ctx context.Context) context.Context { return step.AnyOrder(ctx) }

func encoded[In, T any](ctx context.Context, r *step.Runner, name string, fn func(In) (T, error)) func(In) ([]byte, error) {
	return func(in In) ([]byte, error) {
		result, err := fn(in)
		if err != nil {
			return nil, err
		}
		text, err := whole.Encode(result)
		if err != nil {
			return nil, r.Refuse(ctx, name, fmt.Errorf("its result is not committed: %w", err))
		}
		return text, nil
	}
}

func check[T any](text []byte) error {
	_, err := whole.Decode[T](text)
	return err
}

func decoded[T any](text []byte, err error) (result T, _ error) {
	if err != nil {
		return result, err
	}
	return whole.Decode[T](text)
}
