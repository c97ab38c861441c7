package riverplugin

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/oapi-idempotency/oapi-idempotency/internal/core/attempt"
	"github.com/oapi-idempotency/oapi-idempotency/internal/format/result"
	"github.com/oapi-idempotency/oapi-idempotency/internal/format/whole"
	"github.com/oapi-idempotency/oapi-idempotency/internal/jobs"
	"github.com/oapi-idempotency/oapi-idempotency/once"
	"github.com/oapi-idempotency/oapi-idempotency/plugin/funcplugin"
	"github.com/oapi-idempotency/oapi-idempotency/plugin/internal/function"
)

// A Task is a function that finishes by itself. It is safe for concurrent use.
//
// Each use of it is a step of its caller: a handler whose operation says "abandoned:
// rerun", a function with Options.Rerun, or another task. A request without a key gets a
// new task each time, and so does a context from once.Unkeyed.
//
// From when the task has begun until Do has returned a result or a final error, no failure
// of the caller is stored, and a 4xx becomes inFlight. So after Start, do not refuse.
// Nor do the caller's steps expire before the task has ended.
//
// Only the task is finished, so put in it all that must happen. Once a worker has ended it,
// an abandoned caller whose steps are all tasks is no longer listed as in doubt.
type Task[In, Out any] struct {
	task *task
	step string
}

// Define returns fn as a task of f's service. Each effect of fn must be a step of package
// once, in the functions' Config.Steps. All that it needs must be in its input, since in a
// worker its context has none of the caller's values.
//
// Rerun and KeyOnly are implied: every run gets the first input. The result is kept with
// the caller's steps, for as long as its key lasts. TTL is how long the task's end is
// remembered, which stops a server that had stalled from repeating its steps.
// Wait is how long the caller's retry waits for a worker. Lease is also how soon a worker
// takes up a task that its caller has left.
func Define[In, Out any](f *Finisher, opts funcplugin.Options, fn func(context.Context, In) (Out, error)) (*Task[In, Out], error) {
	if f == nil || fn == nil {
		return nil, errors.New("riverplugin: Define needs a finisher and a function")
	}
	o, err := f.service.Reserve(function.Options(opts))
	if err != nil {
		return nil, fmt.Errorf("riverplugin: %w", err)
	}
	t := f.newTask(o, func(ctx context.Context, text []byte) (result.Result, error) {
		input, err := whole.Decode[In](text)
		if err != nil {
			return result.Result{}, fmt.Errorf("riverplugin: the stored input of %q: %w", o.Name, err)
		}
		return function.Encode(fn(ctx, input))
	})
	return &Task[In, Out]{task: t, step: "task:" + o.Name}, nil
}

// Named returns the task under another step's name, for a second use in one request.
func (t *Task[In, Out]) Named(name string) *Task[In, Out] {
	return &Task[In, Out]{task: t.task, step: fmt.Sprintf("task %q:%s", name, t.task.options.Name)}
}

// Do runs the task now, and returns its result or its final error. For the caller's retry
// it runs what is left, or returns the result of whoever has finished it. A handler tells
// a final error by [funcplugin.IsFinal], and answers it with a 4xx.
//
// After any other error, the task either has left nothing behind, as no step had committed,
// or will be finished by a worker. Return that error.
func (t *Task[In, Out]) Do(ctx context.Context, input In) (out Out, err error) {
	c, err := t.call(ctx, input)
	if err != nil {
		return out, err
	}
	out, err = function.Decode[Out](c.do(ctx))
	c.await(err != nil && !function.IsFinal(err))
	return out, err
}

// Start makes sure that a worker will run the task, as for a 202.
func (t *Task[In, Out]) Start(ctx context.Context, input In) error {
	c, err := t.call(ctx, input)
	if err != nil {
		return err
	}
	_, err = once.Do(ctx, c.steps, c.step, func(tx pgx.Tx) (jobs.Ticket, error) { return c.jobs.Insert(ctx, tx, &c.job) })
	return err
}

func (t *Task[In, Out]) call(ctx context.Context, input In) (*call, error) {
	c := &call{run: run{task: t.task}, caller: attempt.From(ctx), step: t.step}
	text, err := whole.Encode(input)
	if err != nil {
		err = fmt.Errorf("its input: %w", err)
	} else {
		err = c.prepare(ctx, text)
	}
	if err != nil {
		c.log.ErrorContext(ctx, "idempotency: a task is refused", "task", c.options.Name, "error", err)
		return nil, fmt.Errorf("riverplugin: %s: %w", c.options.Name, function.Invalid(err))
	}
	return c, nil
}
