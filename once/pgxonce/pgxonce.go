// Package pgxonce holds the steps of package once in PostgreSQL, by way of pgx.
//
//	steps, err := pgxonce.New(ctx, pool, pgxonce.Config{})
//
//	payment, err := once.Do(ctx, steps, "pay", func(tx pgx.Tx) (Payment, error) { ... })
//
// once.Do adds no round trip to its transaction, and once.In two. Where the plugin's store
// is a pgstore in the same database, once.Do checks its hold on the key as it commits,
// unless it is SERIALIZABLE; otherwise a step renews its lease in the store before it commits.
//
// It keeps nothing in the session, so it works through PgBouncer in transaction mode.
package pgxonce

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/oapi-idempotency/oapi-idempotency/internal/step"
	"github.com/oapi-idempotency/oapi-idempotency/internal/step/table"
	"github.com/oapi-idempotency/oapi-idempotency/once"
)

// Steps is what once.Do and once.In take.
type Steps = once.Steps[pgx.Tx]

// A Config says how steps run. Its zero value is ready to use.
type Config struct {
	// Table is "table" or "schema.table", in lower case. The default is
	// idempotency_steps. Without a schema it stays the one that New finds, whatever
	// schema a step enters.
	Table string
	// RequireTable has New fail if the table is missing, rather than create it.
	RequireTable bool
	// Isolation is the level of the transactions that once.Do begins. The default
	// is the database's.
	Isolation pgx.TxIsoLevel
	// Patience is how long a step waits for an earlier attempt at its key before it
	// ends that one's session, if it has stalled and has the same database user. The
	// default is 10 seconds.
	Patience time.Duration
	// SweepInterval is how often a step sets off a sweep of expired rows, in the
	// background. The default is a minute. If it is negative, call Sweep yourself.
	SweepInterval time.Duration
	// Logger is told of stalled attempts, refused steps and failed sweeps. The
	// default is slog's.
	Logger *slog.Logger
}

// New returns steps that run in pool, which stays the caller's. It creates their table
// if that is missing, and fails if a step could not use it.
func New(ctx context.Context, pool *pgxpool.Pool, cfg Config) (*Steps, error) {
	if pool == nil {
		return nil, errors.New("pgxonce: the pool is nil")
	}
	steps, err := step.New(ctx, driver{pool, cfg.Isolation}, step.Config{
		Package: "pgxonce", Dialect: table.Postgres, Table: cfg.Table, RequireTable: cfg.RequireTable,
		Patience: cfg.Patience, SweepInterval: cfg.SweepInterval, Logger: cfg.Logger, Pipelines: true,
	})
	if err != nil {
		return nil, fmt.Errorf("pgxonce: %w", err)
	}
	steps.Runner().Face = (*Steps)(steps)
	return (*Steps)(steps), nil
}

// Schema returns the statements that create the table, for a migration of your
// own. A role then needs only SELECT, INSERT, UPDATE and DELETE on it.
func Schema(cfg Config) ([]string, error) { return table.Postgres.Schema(cfg.Table) }
