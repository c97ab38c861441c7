package pgstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"
	"github.com/jackc/pgx/v5/pgxpool"
)

// PostgreSQL's codes for errors.
const (
	readOnlyTransaction = "25006"
	lockNotAvailable    = "55P03"
)

// A database runs statements on the store's own connections.
type database struct {
	pool        *pgxpool.Pool
	lockTimeout string
	pooled      bool // a pooler stands before the database
	ownSessions bool // settings that are made on connecting last
}

// unconfirmed marks a connection whose commit stopped waiting for the synchronous
// standbys, as it does when it is cancelled. PostgreSQL then only warns.
const unconfirmed = "pgstore.unconfirmed"

var settings = source("settings")

var errUnconfirmed = errors.New("the commit's wait for the synchronous standbys was cancelled")

// connect prepares connections like those of the user's pool.
func connect(ctx context.Context, like *pgxpool.Pool, cfg Config) (_ *database, err error) {
	own := like.Config()
	prepares := own.ConnConfig.DefaultQueryExecMode == pgx.QueryExecModeCacheStatement
	own.MaxConns, own.MinConns, own.MinIdleConns = cfg.MaxConns, 0, 0
	own.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false } // query tries again instead
	own.ConnConfig.ConnectTimeout = cmp.Or(own.ConnConfig.ConnectTimeout, setupTimeout)
	own.ConnConfig.Tracer = nil // it may log arguments, and ours include the answers
	own.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	own.ConnConfig.StatementCacheCapacity, own.ConnConfig.DescriptionCacheCapacity = 16, 16
	own.ConnConfig.BuildContextWatcherHandler = func(conn *pgconn.PgConn) ctxwatch.Handler {
		return &pgconn.DeadlineContextWatcherHandler{Conn: conn.Conn()} // any other may overrun a call's timeout
	}
	own.ConnConfig.OnNotice = func(conn *pgconn.PgConn, n *pgconn.Notice) {
		if n.Routine == "SyncRepWaitForLSN" {
			conn.CustomData()[unconfirmed] = true
		}
	}
	direct, err := isDirect(ctx, own)
	if err != nil {
		return nil, err
	}
	if direct && prepares {
		own.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheStatement
	}
	db := &database{
		pooled: !direct,
		//nolint:staticcheck // A user's pool may still have BeforeAcquire.
		ownSessions: direct && own.PrepareConn == nil && own.BeforeAcquire == nil && own.AfterRelease == nil,
		// Halving a full batch down to one locked row takes eight waits.
		lockTimeout: fmt.Sprint(max(cfg.Timeout.Milliseconds()/16, 1)),
	}
	if theirs := own.AfterConnect; db.ownSessions {
		own.AfterConnect = func(ctx context.Context, conn *pgx.Conn) (err error) {
			ctx, cancel := context.WithTimeout(ctx, setupTimeout)
			defer cancel()
			if theirs != nil {
				err = theirs(ctx, conn)
			}
			if err == nil {
				_, err = conn.Exec(ctx, settings, false, db.lockTimeout)
			}
			return err
		}
	}
	db.pool, err = pgxpool.NewWithConfig(context.Background(), own)
	return db, err
}

// isDirect reports whether a connection has a session to itself, which can keep
// prepared statements. A pooler greets its clients with process ids of its own.
func isDirect(ctx context.Context, cfg *pgxpool.Config) (direct bool, err error) {
	pool, err := pgxpool.NewWithConfig(context.Background(), cfg.Copy())
	if err != nil {
		return false, err
	}
	defer pool.Close()
	err = pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		return conn.QueryRow(ctx, "SELECT pg_backend_pid() = $1::bigint", conn.Conn().PgConn().PID()).Scan(&direct)
	})
	return direct, err
}

// query runs a statement in a transaction of its own, in one round trip, and has read
// take its rows. They count only if the error is nil. If the connection breaks or the
// commit is unconfirmed, it tries once more, so the statement must be one that can be
// repeated.
func (db *database) query(ctx context.Context, read func(pgx.Rows), sql string, args ...any) (err error) {
	for range 2 {
		var conn *pgxpool.Conn
		if conn, err = db.pool.Acquire(ctx); err != nil {
			return err
		}
		err = db.transact(ctx, conn.Conn(), read, sql, args)
		if conn.Conn().PgConn().CustomData()[unconfirmed] != nil {
			err = errUnconfirmed
		}
		if usable := release(ctx, conn, err); usable || ctx.Err() != nil {
			return err
		}
		db.pool.Reset() // after a restart or a failover, the others are no better
	}
	return err
}

func (db *database) transact(ctx context.Context, conn *pgx.Conn, read func(pgx.Rows), sql string, args []any) error {
	finish := func(rows pgx.Rows) error {
		read(rows)
		rows.Close()
		return rows.Err()
	}
	if db.ownSessions {
		rows, _ := conn.Query(ctx, sql, args...) // the rows have its error too
		return finish(rows)
	}
	var b pgx.Batch
	b.Queue("BEGIN ISOLATION LEVEL READ COMMITTED")
	b.Queue(settings, true, db.lockTimeout)
	b.Queue(sql, args...).Query(finish)
	b.Queue("COMMIT")
	return conn.SendBatch(ctx, &b).Close()
}

// exec is query for a statement that returns no rows. It counts those that it changed.
func (db *database) exec(ctx context.Context, sql string, args ...any) (changed int, err error) {
	err = db.query(ctx, func(rows pgx.Rows) {
		rows.Close()
		changed = int(rows.CommandTag().RowsAffected())
	}, sql, args...)
	return changed, err
}

// release puts a connection back after a transaction that ended in err, or drops it.
func release(ctx context.Context, conn *pgxpool.Conn, err error) (usable bool) {
	if err != nil && conn.Conn().PgConn().TxStatus() != 'I' {
		_, _ = conn.Exec(ctx, "ROLLBACK")
	}
	// A primary that has become a standby keeps its sessions.
	if conn.Conn().IsClosed() || code(err) == readOnlyTransaction || errors.Is(err, errUnconfirmed) {
		// The pool would keep its place taken while it waits for a silent server.
		_ = conn.Hijack().Close(ctx)
		return false
	}
	conn.Release()
	return true
}

// rejected reports whether the database refused a statement for what was in it,
// or may have.
func rejected(err error) bool {
	e, ok := errors.AsType[*pgconn.PgError](err)
	return ok && e.SeverityUnlocalized == "ERROR" && e.Code != readOnlyTransaction
}

// locked reports whether a statement gave up waiting for a lock.
func locked(err error) bool { return code(err) == lockNotAvailable }

func code(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}
