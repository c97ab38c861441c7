package riverplugin

import (
	"context"
	"errors"

	"github.com/oapi-idempotency/oapi-idempotency/internal/core/attempt"
	"github.com/oapi-idempotency/oapi-idempotency/internal/format/result"
	"github.com/oapi-idempotency/oapi-idempotency/internal/jobs"
	"github.com/oapi-idempotency/oapi-idempotency/internal/step"
	"github.com/oapi-idempotency/oapi-idempotency/plugin/internal/function"
	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// A task is a [Task] without its types.
//
// All that must last of it is in PostgreSQL. Its record in the store is only a lease, and
// expires with that: so no crash leaves a finished task among the keys in doubt.
type task struct {
	*Finisher
	options function.Options
	fn      body
	// A caller's retry waits for the lease, and a worker comes back later. A first run has
	// no rival: its job is not due for a lease, and its caller has a lease of its own.
	forFirstRuns, forRetries, forWorkers *function.Function
}

// A body takes the input as JSON, and returns what [function.Encode] does.
type body = func(context.Context, []byte) (result.Result, error)

func (f *Finisher) newTask(o function.Options, fn body) *task {
	lease := function.Options{Name: o.Name, Rerun: true, TTL: o.Lease, Lease: o.Lease}
	t := &task{Finisher: f, options: o, fn: fn, forWorkers: f.service.Function(lease)}
	t.forFirstRuns = f.service.Function(lease)
	t.forFirstRuns.Unrivalled = true
	lease.Wait = o.Wait
	t.forRetries = f.service.Function(lease)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.tasks[o.Name] = t
	return t
}

// A run is one try at finishing a task.
type run struct {
	*task
	job jobs.Job
	// begin is nil unless the task is new. It has the first step write the job.
	begin func(*attempt.Run) error
	// stop, unless it is nil, cancels the task's context when it ends.
	stop context.Context

	leased bool
	ending *result.Result // nil if another run has ended the task
}

// under takes the task's lease, and returns nil if the task has ended.
func (r *run) under(ctx context.Context, lease *function.Function) error {
	overtaken := false
	_, err := lease.Call(ctx, r.job.Key, function.AnyInput, func(ctx context.Context) (result.Result, error) {
		r.leased = true
		if r.stop != nil {
			var cancel context.CancelFunc
			ctx, cancel = context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(r.stop, cancel)()
		}
		// Whatever the task has said of its key, a failure lets it run again.
		a, word := attempt.From(ctx), attempt.Release
		defer func() {
			a.Override(word)
			overtaken = a.Report().Finding == attempt.Reused // a step has met the task's tombstone
			if word == attempt.Release && !overtaken {
				r.failedRuns.Add(1)
			}
		}()
		a.Expires = step.Never
		if err := r.finish(ctx, a); err != nil {
			return result.Result{}, err
		}
		word = attempt.Keep
		return result.Result{Kind: result.Value, Text: []byte("null")}, nil
	})
	if overtaken {
		return nil
	}
	return err
}

func (r *run) finish(ctx context.Context, a *attempt.Run) (err error) {
	if r.begin != nil {
		err = r.begin(a)
	} else {
		err = r.jobs.Load(ctx, &r.job)
	}
	if err != nil {
		return unlessEnded(err)
	}
	input, err := r.sealer.Open(a.Key, inputLabel, r.job.Input)
	if err != nil {
		return err
	}
	ending, err := r.fn(ctx, input)
	if err != nil {
		return err
	}
	err = r.jobs.Finish(ctx, a, &r.job, ending.Kind == result.Final, r.sealer.Seal(a.Key, resultLabel, ending.Encode()))
	if err != nil && !errors.Is(err, step.ErrNotBegun) {
		return unlessEnded(err)
	}
	r.ending = &ending
	return nil
}

func unlessEnded(err error) error {
	if errors.Is(err, jobs.ErrEnded) {
		return nil
	}
	return err
}

// The labels are part of what is sealed.
const inputLabel, resultLabel = "task input", "task result"

// unsealed is the sealer of a store that has none.
type unsealed struct{}

func (unsealed) Seal(_ store.Key, _ string, text []byte) []byte          { return text }
func (unsealed) Open(_ store.Key, _ string, text []byte) ([]byte, error) { return text, nil }
