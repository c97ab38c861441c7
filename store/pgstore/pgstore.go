// Package pgstore keeps idempotency records in a table of PostgreSQL.
//
//	records, err := pgstore.New(ctx, pool, pgstore.Config{})
//	defer records.Close()
//
// [New] creates the table if it is missing, and [Schema] gives its DDL to those
// who run their own migrations. The store deletes expired rows by itself, and
// measures leases on the database's clock.
//
// # Connections
//
// The store opens a few connections of its own, with the pool's configuration. So
// handlers that hold all of the pool's cannot keep a lease from being renewed or
// an answer from being saved. Behind a pooler it keeps no state in a session, and
// so works through PgBouncer in transaction mode. There, give it a database name of its
// own, or it waits for the same server connections as the handlers.
//
// # Cost
//
// A first request costs two commits. A replay writes nothing, and takes two round
// trips, as it is tried as a first request. Concurrent requests share a statement and
// its commit, and a lone one waits for nobody.
//
// # Durability
//
// A call returns once its commit is on disk and on the synchronous standbys,
// whatever synchronous_commit says. A failover to an asynchronous standby can still
// lose the last claims, and their requests would run again; but an attempt that is
// still running binds its key again at its next renewal.
package pgstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// Config tunes a [Store]. Its zero value is ready to use.
type Config struct {
	// Table holds the records. It is a name, or a schema and a name with a dot
	// between them, in their exact letter case. The default is [DefaultTable].
	// Changing it forgets the records that were stored under the old one.
	Table string
	// RequireTable makes New fail if the table is missing, rather than create it.
	RequireTable bool
	// Timeout bounds each call to the store. The default is 2 seconds.
	Timeout time.Duration
	// MaxConns is how many connections the store may open, beside the pool's. The
	// default is 3.
	MaxConns int32
	// SweepInterval is how often the store deletes expired rows, which count as
	// absent even before that. The default is a minute. If it is negative, this
	// store leaves sweeping to others.
	SweepInterval time.Duration
	// Logger gets a warning when a sweep fails. The default is [slog.Default].
	Logger *slog.Logger
}

// A Store is a [store.Store] and a [store.Admin] on PostgreSQL. It is safe for
// concurrent use.
type Store struct {
	table   *table
	batcher *batcher
	timeout time.Duration
	close   func()
}

var _ interface {
	store.Store
	store.Admin
	store.Registry
	store.Witness
} = (*Store)(nil)

// setupTimeout bounds New, and each attempt to connect.
const setupTimeout = 10 * time.Second

// New returns a store in the database of pool, which stays the caller's to close.
// It fails if the database does not answer or is read-only, or if the table can
// be neither used nor created. Any number of servers may call it at once.
func New(ctx context.Context, pool *pgxpool.Pool, cfg Config) (*Store, error) {
	name, err := parseName(cfg.Table)
	switch {
	case err != nil:
		return nil, fmt.Errorf("pgstore: %w", err)
	case pool == nil:
		return nil, errors.New("pgstore: the pool is nil")
	case cfg.Timeout < 0 || cfg.MaxConns < 0:
		return nil, errors.New("pgstore: Config.Timeout and Config.MaxConns cannot be negative")
	}
	cfg.Timeout = cmp.Or(cfg.Timeout, 2*time.Second)
	cfg.MaxConns = cmp.Or(cfg.MaxConns, 3)
	cfg.SweepInterval = cmp.Or(cfg.SweepInterval, time.Minute)

	ctx, cancel := context.WithTimeout(ctx, max(setupTimeout, cfg.Timeout))
	defer cancel()
	db, err := connect(ctx, pool, cfg)
	if err != nil {
		return nil, fmt.Errorf("pgstore: %w", err)
	}
	life, stop := context.WithCancel(context.Background())
	t := &table{database: db, name: name, sql: map[string]string{}, life: life}
	var sweeping sync.WaitGroup
	s := &Store{table: t, batcher: &batcher{apply: t.apply, free: int(cfg.MaxConns)}, timeout: cfg.Timeout, close: func() {
		stop()
		sweeping.Wait()
		db.pool.Close()
	}}
	if err := t.setUp(ctx, cfg); err != nil {
		s.Close()
		return nil, fmt.Errorf("pgstore: %w", err)
	}
	if cfg.SweepInterval > 0 {
		sweeping.Go(func() { t.keepSweeping(cfg.SweepInterval, cmp.Or(cfg.Logger, slog.Default())) })
	}
	runtime.AddCleanup(s, func(closeStore func()) { go closeStore() }, s.close)
	return s, nil
}

// Close stops sweeping and closes the store's connections, and calls fail from then
// on. Without it, that happens when the store is garbage collected.
func (s *Store) Close() { s.close() }

// HoldsSQL implements [store.Witness].
func (s *Store) HoldsSQL(a store.Attempt) (query string, args []any) {
	return s.table.sql["holds"], []any{a.Key[:], int64(a.Owner), a.Lease.Microseconds() / 3}
}

// Claim implements [store.Store].
func (s *Store) Claim(ctx context.Context, a store.Attempt) (store.Record, error) {
	c := claim.running(a)
	switch err := s.write(ctx, c); {
	case err == nil:
		return store.Record{State: store.Running, Owner: a.Owner, Fingerprint: a.Fingerprint, Expires: a.Expires}, nil
	case errors.Is(err, store.ErrLost):
		return c.held, nil
	default:
		return store.Record{}, err
	}
}

// TakeOver implements [store.Store].
func (s *Store) TakeOver(ctx context.Context, a store.Attempt, from store.Owner) error {
	c := replace.running(a)
	c.over = version{from, store.Abandoned}
	return s.write(ctx, c)
}

// Renew implements [store.Store]. It binds the key again if a failover has lost
// the claim.
func (s *Store) Renew(ctx context.Context, a store.Attempt) error {
	return s.write(ctx, renew.running(a))
}

// Save implements [store.Store].
func (s *Store) Save(ctx context.Context, a store.Attempt, answer []byte) error {
	return s.write(ctx, settle.done(a, answer))
}

// Release implements [store.Store].
func (s *Store) Release(ctx context.Context, a store.Attempt) error {
	return s.write(ctx, settle.freed(a))
}

// write makes c until it is written. After each miss it reads the key's record, and
// expects that from then on; or, if it may not replace that, returns [store.ErrLost].
func (s *Store) write(ctx context.Context, c *call) error {
	for c.deadline = time.Now().Add(s.timeout); ; {
		if err := s.do(ctx, c, 0); err != nil || c.written {
			return err
		}
		if err := s.read(ctx, c); err != nil {
			return err
		}
		held := version{c.held.Owner, c.held.State}
		if !c.mayReplace(held) {
			return store.ErrLost
		}
		c.over = cmp.Or(held, version{c.Owner, store.Running})
	}
}

// read fills in c.held. An answer of more than usual size takes a second call, whose
// batch then knows what it will weigh.
func (s *Store) read(ctx context.Context, c *call) error {
	for room := 4 << 10; ; room = c.answerSize {
		if err := s.do(ctx, c, room); err != nil || c.answerSize <= room {
			return err
		}
	}
}

// do makes the call once, or again for as long as its row is locked.
func (s *Store) do(ctx context.Context, c *call, room int) error {
	for c.room = room; ; {
		err := s.batcher.do(ctx, c)
		if err == nil {
			err = c.unreadable
		}
		switch {
		case err == nil:
			return nil
		case s.table.life.Err() != nil:
			return errors.New("pgstore: the store is closed")
		case locked(err):
		case !errors.Is(err, context.DeadlineExceeded):
			return fmt.Errorf("pgstore: %w", err)
		case s.table.pooled:
			return fmt.Errorf("pgstore: no answer from PostgreSQL in time; handlers may hold all of its pooler's "+
				"connections, unless the store has a database name of its own there: %w", err)
		default:
			return fmt.Errorf("pgstore: no answer from PostgreSQL in time: %w", err)
		}
	}
}
