package step

import (
	"context"
	"time"

	"github.com/oapi-idempotency/oapi-idempotency/internal/sqltable"
	"github.com/oapi-idempotency/oapi-idempotency/internal/step/table"
)

// grace keeps a row for a request that got its key just before it expired, and for a
// server whose clock is behind.
const grace = time.Minute

// Sweep deletes expired rows, a batch to a transaction, and counts them.
func (r *Runner) Sweep(ctx context.Context) (int, error) { return sqltable.Sweep(ctx, r.sweepBatch) }

func (r *Runner) sweepBatch(ctx context.Context) (n int, err error) {
	err = retry(ctx, table.IsConflict, func() error {
		n, err = r.table.Sweep(ctx, time.Now().Add(-grace))
		return err
	})
	return n, err
}

// sweepIfDue lets steps set off the sweeps, so that there is nothing to stop.
func (r *Runner) sweepIfDue() {
	due := r.nextSweep.Load()
	if due == nil || time.Now().Before(*due) || !r.nextSweep.CompareAndSwap(due, nil) {
		return
	}
	go func() {
		defer r.planSweep()
		if _, err := r.Sweep(context.Background()); err != nil {
			r.cfg.Logger.Warn("idempotency: expired steps could not be swept; trying again later", "error", err)
		}
	}()
}

func (r *Runner) planSweep() { r.nextSweep.Store(new(time.Now().Add(r.cfg.SweepInterval))) }
