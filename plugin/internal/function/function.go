package function

import (
	"context"
	"fmt"

	"github.com/oapi-idempotency/oapi-idempotency/internal/core"
	"github.com/oapi-idempotency/oapi-idempotency/internal/core/attempt"
	"github.com/oapi-idempotency/oapi-idempotency/internal/format/result"
	"github.com/oapi-idempotency/oapi-idempotency/plugin/idem"
	"github.com/oapi-idempotency/oapi-idempotency/policy"
	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// A Function turns calls into requests to the core, and its verdicts into errors.
type Function struct {
	*core.Operation
	service *Service
	scope   []string
	keyOnly bool
}

// A Body does the work of a call, and returns what [Encode] does.
type Body func(context.Context) (result.Result, error)

// AnyInput is the fingerprint of a call of which only the key counts. It is stored.
var AnyInput = store.Fingerprint([]byte("only key counts."))

// Was implements attempt.Former, so that a deploy can turn KeyOnly on or off.
func (f *Function) Was(first store.Fingerprint) bool { return f.keyOnly || first == AnyInput }

// Reject logs and counts a call that is [Invalid], since its consumer will drop the message.
func (f *Function) Reject(ctx context.Context, cause error) error {
	ctx, done := f.service.observe(ctx, f.ID)
	defer done(idem.Outcome(policy.Invalid))
	f.Log.ErrorContext(ctx, "idempotency: a call is refused", "error", cause)
	return Invalid(cause)
}

// Call runs body if the key allows it, and returns the result of the key.
func (f *Function) Call(ctx context.Context, key string, input store.Fingerprint, body Body) (r result.Result, err error) {
	request := core.Request{Key: store.NewKey(f.scope, key), Fingerprint: input, Former: f, ID: f.service.origin}
	ctx, done := f.service.observe(ctx, f.ID)
	outcome := idem.Errored
	defer func() {
		if outcome == idem.Outcome(core.Reused) && input != AnyInput {
			f.Log.WarnContext(ctx, "idempotency: a call is refused, as its key has been used with another input", "record", request.Key.String())
		}
		done(outcome)
	}()
	if err := ctx.Err(); err != nil {
		return r, err
	}

	v := f.Begin(ctx, request)
	switch {
	case v.Refusal != "":
		outcome = idem.Outcome(v.Refusal)
		return r, refusals[v.Refusal]
	case v.Lease != nil:
		return f.run(v.Lease, body, &outcome)
	}
	if r, err = result.Decode(v.Answer); err != nil {
		f.Unreadable(ctx, request.Key, err)
		outcome = idem.Outcome(core.Unavailable)
		return r, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	outcome = idem.Replayed
	return r, nil
}

// run settles the lease and sets the outcome even if body panics.
func (f *Function) run(lease *core.Lease, body Body, outcome *idem.Outcome) (r result.Result, err error) {
	ctx := lease.Start()
	ending := core.Ending{Facts: core.Facts{Class: core.Failed, Doubtful: true}, How: "panicked"}
	defer func() {
		o := lease.Settle(ending)
		*outcome = idem.Outcome(o.Name())
		switch {
		case o.Instead != "" && err != nil:
			err = &overruled{refusals[o.Instead], err}
		case o.Instead != "" && r.Kind == result.Final:
			err = fmt.Errorf("%w: %s", refusals[o.Instead], r.Text)
		case o.Instead != "":
			err = refusals[o.Instead]
		case err == nil:
		case attempt.From(ctx).Report().Override == attempt.Release: // the key may yet be freed, if the steps are away
		case o.Fate == core.Spent, o.Fate == core.Abandoned && !f.Rerun: // as a later call will hear
			err = &overruled{ErrUnknown, err}
		}
	}()

	switch r, err = body(ctx); {
	case err != nil:
		ending.How = "returned an error"
	case r.Kind == result.Final:
		ending = core.Ending{Facts: core.Facts{Class: core.Refused}, Answer: r.Encode(), How: "returned a final error"}
	default:
		ending = core.Ending{Answer: r.Encode(), How: "returned a result"}
	}
	return r, err
}
