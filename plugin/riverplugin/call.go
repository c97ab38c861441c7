package riverplugin

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/oapi-idempotency/oapi-idempotency/internal/core/attempt"
	"github.com/oapi-idempotency/oapi-idempotency/internal/format/result"
	"github.com/oapi-idempotency/oapi-idempotency/internal/jobs"
	"github.com/oapi-idempotency/oapi-idempotency/internal/step"
	"github.com/oapi-idempotency/oapi-idempotency/once"
	"github.com/oapi-idempotency/oapi-idempotency/plugin/internal/function"
)

// A call is one use of a task, which is a step of its caller. That step holds the ticket.
type call struct {
	run                 // of a new job, unless the caller turns out to have a ticket
	caller *attempt.Run // nil if it has no key
	step   string
}

// prepare makes the new job, if the caller may have one.
func (c *call) prepare(ctx context.Context, input []byte) error {
	switch host := attempt.HostOf(ctx); {
	case c.caller != nil && !c.caller.Rerun:
		return fmt.Errorf(`its caller %q must run again to get its result; set "abandoned: rerun" on an operation, or Options.Rerun on a function`, c.caller.Operation)
	case host != nil && host.Sealer != nil && c.sealer == unsealed{}:
		return errors.New("its caller's answers are sealed, and its input would not be; give funcplugin.Config.Store the sealed store")
	}
	c.idle.Do(func() {
		c.log.WarnContext(ctx, "idempotency: a task is used before Finisher.Start; unless another server has started, nothing finishes it after a crash")
	})
	c.job = jobs.Job{Service: c.service.Name(), Name: c.options.Name, Key: rand.Text(), TTL: c.options.TTL}
	c.job.Input = c.sealer.Seal(c.job.Record(), inputLabel, input)
	if c.caller != nil {
		c.job.Caller, c.job.Step = c.caller.Key[:], c.step
	}
	c.await(true)
	return nil
}

// await says whether a failure of the caller may hide what the task has done.
func (c *call) await(awaited bool) {
	if c.caller != nil {
		step.Await(c.caller, c.step, awaited)
	}
}

func (c *call) do(ctx context.Context) (none result.Result, _ error) {
	ticket, err := c.earlier(ctx)
	switch {
	case err != nil:
		return none, err
	case ticket.Key == "":
		c.begin = func(task *attempt.Run) error { return c.jobs.Begin(ctx, c.step, task, &c.job, c.options.Lease) }
		err = c.under(ctx, c.forFirstRuns)
	case ticket.Result != nil:
		return c.redeem(ticket)
	default:
		c.job.ID, c.job.Key = ticket.Job, ticket.Key
		err = c.under(ctx, c.forRetries)
	}
	if err == nil && c.ending != nil {
		return *c.ending, nil
	}

	// Another run may have ended it meanwhile, or this one without hearing so.
	switch ticket, _, unread := c.peek(ctx); {
	case ticket.Key == c.job.Key && ticket.Result != nil:
		return c.redeem(ticket)
	case errors.Is(err, step.ErrOpened):
		return none, fmt.Errorf("%w: %w", function.ErrInFlight, err)
	case err != nil || unread != nil:
		return none, cmp.Or(err, unread)
	}
	return none, fmt.Errorf("%w: the task %q is no longer unfinished, but has left its caller no result", function.ErrUnknown, c.options.Name)
}

var errNoTicket = errors.New("the caller has no ticket")

// earlier returns the ticket that an earlier attempt of the caller got, if any. Asking as a
// step is what counts, but takes a transaction, which a first attempt is spared.
func (c *call) earlier(ctx context.Context) (jobs.Ticket, error) {
	if ticket, committed, err := c.peek(ctx); !committed && err == nil {
		return ticket, nil
	}
	ticket, err := once.Do(ctx, c.steps, c.step, func(pgx.Tx) (jobs.Ticket, error) { return jobs.Ticket{}, errNoTicket })
	if errors.Is(err, errNoTicket) {
		err = nil
	}
	return ticket, err
}

func (c *call) peek(ctx context.Context) (_ jobs.Ticket, committed bool, _ error) {
	if c.caller == nil {
		return jobs.Ticket{}, false, nil
	}
	tickets, err := c.jobs.Tickets(ctx, c.caller.Key)
	ticket, committed := tickets.Of(c.step)
	return ticket, committed, err
}

func (c *call) redeem(ticket jobs.Ticket) (result.Result, error) {
	c.job.Key = ticket.Key
	stored, err := c.sealer.Open(c.job.Record(), resultLabel, ticket.Result)
	if err != nil {
		return result.Result{}, err
	}
	return result.Decode(stored)
}
