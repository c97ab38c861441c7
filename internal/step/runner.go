// Package step decides what becomes of a step: whether its function is called,
// whether it commits, and what the core is told. Package once is its public face,
// and package table has the SQL.
package step

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/oapi-idempotency/oapi-idempotency/internal/core/attempt"
	"github.com/oapi-idempotency/oapi-idempotency/internal/step/table"
)

// ErrOverruled is once.ErrOverruled.
var ErrOverruled = errors.New("the plugin answers in the handler's place")

// A Config is what the configs of pgxonce and sqlonce have in common.
type Config struct {
	// Package is which of them it is.
	Package      string
	Dialect      table.Dialect
	Table        string
	RequireTable bool
	// Serializable says that Config.Isolation is.
	Serializable bool
	// Pipelines says that the driver is pgx, which a [store.Witness] is made for.
	Pipelines     bool
	Patience      time.Duration
	SweepInterval time.Duration
	Logger        *slog.Logger
}

// A Driver converts between the transactions that functions get and those of
// package table.
type Driver[Tx any] interface {
	table.Database
	Wrap(Tx) table.Tx
	// Unwrap is given only what Begin or Wrap returned.
	Unwrap(table.Tx) Tx
}

// A Runner runs steps in one database. It is safe for concurrent use.
type Runner struct {
	// Face is the runner as a plugin is given it.
	Face attempt.Steps

	table     *table.Table
	cfg       Config
	doors     bool                      // see [step.join]
	nextSweep atomic.Pointer[time.Time] // nil while one runs
	verdicts  sync.Map                  // by the witness's query
}

// Steps are a runner and its driver. Package once gives them their methods.
type Steps[Tx any] struct {
	runner *Runner
	driver Driver[Tx]
}

// New opens the table. It also sweeps one batch, for the sake of processes too
// short-lived to sweep later.
func New[Tx any](ctx context.Context, driver Driver[Tx], cfg Config) (*Steps[Tx], error) {
	if cfg.Patience < 0 {
		return nil, fmt.Errorf("Config.Patience is negative: %v", cfg.Patience)
	}
	cfg.Patience = cmp.Or(cfg.Patience, 10*time.Second)
	cfg.SweepInterval = cmp.Or(cfg.SweepInterval, time.Minute)
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())
	r := &Runner{cfg: cfg}
	err := retry(ctx, table.IsConflict, func() (err error) {
		r.table, err = cfg.Dialect.Open(ctx, driver, cfg.Table, !cfg.RequireTable)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("opening the table of steps: %w", err)
	}
	r.doors = r.table.InnoDB && !r.table.ReadsLock && !cfg.Serializable
	if setting := r.table.Frail; setting != "" {
		cfg.Logger.WarnContext(ctx, "idempotency: the database is set not to flush its commits, so a crash can lose a step that was reported as done", "setting", setting)
	}
	if cfg.SweepInterval > 0 {
		if _, err := r.sweepBatch(ctx); err != nil {
			return nil, fmt.Errorf("sweeping the table of steps: %w", err)
		}
		r.planSweep()
	}
	return &Steps[Tx]{runner: r, driver: driver}, nil
}

// Runner returns the runner.
func (s *Steps[Tx]) Runner() *Runner { return s.runner }

// Driver returns the driver.
func (s *Steps[Tx]) Driver() Driver[Tx] { return s.driver }

// chore is [table.Table.Chore], and runs again after a conflict.
func (r *Runner) chore(ctx context.Context, fn func(table.Tx) ([]table.Statement, error)) error {
	return retry(ctx, table.IsConflict, func() error { return r.table.Chore(ctx, fn) })
}

// retry calls try until it succeeds, fails for good, or has had some seconds of
// chances. It returns the last error as it is.
func retry(ctx context.Context, passing func(error) bool, try func() error) error {
	pauses := backoff.ExponentialBackOff{InitialInterval: 2 * time.Millisecond, RandomizationFactor: 1, Multiplier: 2, MaxInterval: 250 * time.Millisecond}
	for tries, began := 1, time.Now(); ; tries++ {
		err := try()
		if err == nil || !passing(err) || tries == 20 || time.Since(began) > time.Minute {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pauses.NextBackOff()):
		}
	}
}
