// Package sqlonce holds the steps of package once in PostgreSQL, MySQL, MariaDB or
// SQLite, by way of database/sql. It imports no driver.
//
//	steps, err := sqlonce.New(ctx, db, sqlonce.Config{Dialect: sqlonce.Postgres})
//
//	payment, err := once.Do(ctx, steps, "pay", func(tx *sql.Tx) (Payment, error) { ... })
package sqlonce

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/oapi-idempotency/oapi-idempotency/internal/step"
	"github.com/oapi-idempotency/oapi-idempotency/internal/step/table"
	"github.com/oapi-idempotency/oapi-idempotency/once"
)

// Steps is what once.Do and once.In take.
type Steps = once.Steps[*sql.Tx]

// A Dialect is a kind of database.
type Dialect string

// The dialects.
const (
	// Postgres also works through PgBouncer in transaction mode.
	Postgres Dialect = "postgres"
	// MySQL is MySQL from 8.0 and MariaDB from 10.6. The tables that steps write
	// must be InnoDB's.
	MySQL Dialect = "mysql"
	// SQLite is SQLite from 3.35. It has one writer at a time, so steps of different
	// keys take turns too. Give its connections a busy timeout. Nothing but the end of
	// its process frees the lock of a stalled attempt.
	SQLite Dialect = "sqlite"
)

// A Config says how steps run. Only Dialect is required.
type Config struct {
	Dialect Dialect
	// Table is "table" or "schema.table", in lower case. The default is
	// idempotency_steps. Without a schema it stays the one that New finds, whatever
	// schema a step enters.
	Table string
	// RequireTable has New fail if the table is missing, rather than create it.
	RequireTable bool
	// Isolation is the level of the transactions that once.Do begins. The default
	// is the database's. On MySQL, say here if those that you give once.In are
	// SERIALIZABLE, or steps of different keys may wait for each other. At that level a
	// step that has failed keeps its key locked, so end the transaction before a once.Do.
	Isolation sql.IsolationLevel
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

// New returns steps that run in db, which stays the caller's. It creates their table
// if that is missing, and fails if a step could not use it.
func New(ctx context.Context, db *sql.DB, cfg Config) (*Steps, error) {
	if db == nil {
		return nil, errors.New("sqlonce: the database is nil")
	}
	steps, err := step.New(ctx, driver{db, cfg}, step.Config{
		Package: "sqlonce", Dialect: table.Dialect(cfg.Dialect), Table: cfg.Table, RequireTable: cfg.RequireTable,
		Patience: cfg.Patience, SweepInterval: cfg.SweepInterval, Logger: cfg.Logger, Serializable: cfg.Isolation == sql.LevelSerializable,
	})
	if err != nil {
		return nil, fmt.Errorf("sqlonce, with the dialect %s: %w", cfg.Dialect, err)
	}
	steps.Runner().Face = (*Steps)(steps)
	return (*Steps)(steps), nil
}

// Schema returns the statements that create the table, for a migration of your
// own. A user then needs only SELECT, INSERT, UPDATE and DELETE on it.
func Schema(cfg Config) ([]string, error) { return table.Dialect(cfg.Dialect).Schema(cfg.Table) }
