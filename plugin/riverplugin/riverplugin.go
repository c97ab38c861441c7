// Package riverplugin runs tasks: functions made of steps, which finish whether or not
// their caller comes back.
//
//	finisher, err := riverplugin.New(ctx, pool, functions, riverplugin.Config{})
//	place, err := riverplugin.Define(finisher, funcplugin.Options{Name: "place-order"}, placeOrder)
//	err = finisher.Start(ctx)
//	defer finisher.Stop(ctx)
//
//	receipt, err := place.Do(ctx, order) // in a handler
//
// A task runs in its caller, like any function. The transaction of its first step also
// commits a job for River, in the same PostgreSQL, and its end deletes that job. So after
// a crash, or an error that is not final, some server runs it again. The pause is a second
// after a worker's first failure, and doubles up to a quarter of an hour.
package riverplugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"

	"github.com/oapi-idempotency/oapi-idempotency/internal/jobs"
	"github.com/oapi-idempotency/oapi-idempotency/once/pgxonce"
	"github.com/oapi-idempotency/oapi-idempotency/plugin/funcplugin"
	"github.com/oapi-idempotency/oapi-idempotency/plugin/internal/function"
	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// A Config sets up a finisher. Its zero value is ready to use.
type Config struct {
	// Schema has River's tables for tasks. Services may share it, but a River client of
	// your own must not: each would discard the other's jobs. The default is
	// idempotency_tasks.
	Schema string
	// Workers is how many tasks this server finishes at once, beside those that run in
	// their callers. The default is 20.
	Workers int
	// Timeout is the deadline of one run in a worker. The default is 10 minutes.
	Timeout time.Duration
	// RescueAfter is how long a worker may have a task before others look whether it is
	// still alive, which River does every 30 seconds. The default is a minute.
	RescueAfter time.Duration
}

// A Finisher runs the tasks of a service that their callers have left unfinished. It is
// safe for concurrent use.
type Finisher struct {
	service *function.Service
	steps   *pgxonce.Steps
	sealer  store.Sealer
	jobs    *jobs.Table
	river   *river.Client[pgx.Tx]
	log     *slog.Logger
	timeout time.Duration

	failedRuns atomic.Int64
	watched    sync.Map  // has the callers that discharge is waiting for
	idle       sync.Once // used up by Start, or else by a warning

	mu        sync.Mutex
	tasks     map[string]*task
	working   context.Context // ends when Stop has waited
	interrupt context.CancelFunc
}

// New returns a finisher for the service of functions, whose Config.Steps must be those of
// package pgxonce, in the database of pool. It creates River's tables if they are missing,
// or brings them up to date; any number of servers may do that at once.
func New(ctx context.Context, pool *pgxpool.Pool, functions *funcplugin.Plugin, cfg Config) (*Finisher, error) {
	if pool == nil || functions == nil {
		return nil, errors.New("riverplugin: New needs a pool and a plugin of package funcplugin")
	}
	if cfg.Workers < 0 || cfg.Timeout < 0 || cfg.RescueAfter < 0 {
		return nil, fmt.Errorf("riverplugin: a setting is negative in %+v", cfg)
	}
	service := (*function.Service)(functions)
	host, schema := service.Core().Host(), cmp.Or(cfg.Schema, jobs.DefaultSchema)
	steps, _ := host.Steps.(*pgxonce.Steps)
	if steps == nil {
		return nil, fmt.Errorf("riverplugin: funcplugin.Config.Steps is %T; tasks need what pgxonce.New returns", host.Steps)
	}
	f := &Finisher{
		service: service, steps: steps, sealer: host.Sealer, jobs: jobs.Open(pool, steps, schema),
		log: service.Logger(), timeout: cmp.Or(cfg.Timeout, 10*time.Minute), tasks: map[string]*task{}, interrupt: func() {},
	}
	if f.sealer == nil {
		f.sealer = unsealed{}
	}

	workers, rescueAfter := river.NewWorkers(), cmp.Or(cfg.RescueAfter, time.Minute)
	river.AddWorker(workers, worker{Finisher: f})
	var err error
	f.river, err = river.NewClient(riverpgxv5.New(pool), &river.Config{
		Schema:  schema,
		Workers: workers,
		Queues:  map[string]river.QueueConfig{jobs.Queue(service.Name()): {MaxWorkers: cmp.Or(cfg.Workers, 20)}},
		Logger:  slog.New(warnings{f.log.Handler()}),
		// Without a timeout River rescues nothing. The worker pays it no heed.
		JobTimeout: rescueAfter, RescueStuckJobsAfter: rescueAfter, JobStuckThreshold: f.timeout,
		CancelledJobRetentionPeriod: -1, DiscardedJobRetentionPeriod: -1,
		// Polling keeps no connection, and works through PgBouncer.
		PollOnly: true, FetchPollInterval: 500 * time.Millisecond, FetchCooldown: 5 * time.Millisecond,
	})
	if err == nil {
		err = sameDatabase(ctx, pool, steps)
	}
	if err == nil {
		err = migrate(ctx, pool, schema)
	}
	if err != nil {
		return nil, fmt.Errorf("riverplugin: %w", err)
	}
	return f, nil
}

// Start begins to finish tasks in the background. That goes on until [Finisher.Stop], even
// if ctx ends. At least one server of the service must have started.
func (f *Finisher) Start(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	f.idle.Do(func() {})
	f.mu.Lock()
	if f.working == nil || f.working.Err() != nil {
		f.working, f.interrupt = context.WithCancel(ctx)
	}
	f.mu.Unlock()
	return f.river.Start(ctx)
}

// Stop takes up no more tasks, and waits for those that its workers have. If ctx ends first
// it cancels their contexts, gives them five seconds to return, and leaves them to the
// other servers. Call it before the Shutdown of the functions' plugin.
func (f *Finisher) Stop(ctx context.Context) error {
	err := f.river.Stop(ctx)
	f.mu.Lock()
	f.interrupt()
	f.mu.Unlock()
	if err == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	if err := f.river.Stop(ctx); err != nil {
		return fmt.Errorf("riverplugin: stopped with tasks still running: %w", err)
	}
	return nil
}

// A Status is what an operator sees of a task that has not ended: its ID, Name, Caller and
// Steps, when it Began, its Failures and LastError, and whether it is Running or else its
// NextRun.
type Status = jobs.Status

// ErrEnded means that no unfinished task has that id.
var ErrEnded = jobs.ErrEnded

// List yields the service's unfinished tasks, the oldest first. Like [Finisher.Retry] and
// [Finisher.End], it needs neither Define nor Start.
func (f *Finisher) List(ctx context.Context) iter.Seq2[Status, error] {
	return f.jobs.List(ctx, f.service.Name())
}

// Retry has a task run now, and not after its pause.
func (f *Finisher) Retry(ctx context.Context, id int64) error { return f.jobs.Retry(ctx, id) }

// End gives up on a task. No further step of it commits, and its caller's retry gets a
// final error whose text is the reason. What its steps have done is for you to undo.
func (f *Finisher) End(ctx context.Context, id int64, reason string) error {
	return f.jobs.End(ctx, id, reason)
}

// Unfinished returns how many of the service's tasks have begun and not ended, and when
// the oldest began. It is one query.
func (f *Finisher) Unfinished(ctx context.Context) (count int, oldest time.Time, err error) {
	return f.jobs.Count(ctx, f.service.Name())
}

// FailedRuns returns how many runs of tasks in this process have ended in a panic, or in an
// error that is not final.
func (f *Finisher) FailedRuns() int64 { return f.failedRuns.Load() }

// warnings keeps River's routine lines out of the log.
type warnings struct{ slog.Handler }

func (w warnings) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && w.Handler.Enabled(ctx, level)
}
