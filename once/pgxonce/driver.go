package pgxonce

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/oapi-idempotency/oapi-idempotency/internal/step/table"
)

type driver struct {
	pool      *pgxpool.Pool
	isolation pgx.TxIsoLevel
}

func (d driver) Begin(ctx context.Context, o table.Options) (table.Tx, error) {
	begin, level := "BEGIN", string(d.isolation)
	if o.Level != sql.LevelDefault {
		level = o.Level.String()
	}
	if level != "" {
		begin += " ISOLATION LEVEL " + level
	}
	conn, err := d.pool.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	f, err := faceOf(ctx, conn.Conn())
	if err != nil {
		conn.Release()
		return nil, err
	}
	return &transaction{tx: &f, conn: conn, begin: begin}, nil
}

func (driver) Wrap(tx pgx.Tx) table.Tx   { return &transaction{tx: tx} }
func (driver) Unwrap(tx table.Tx) pgx.Tx { return tx.(*transaction).tx }

// A transaction of the driver's own begins in its first batch and commits in its last, which
// saves two round trips. It keeps its connection until the driver ends it.
type transaction struct {
	tx    pgx.Tx
	conn  *pgxpool.Conn // nil if it is the handler's, or back in the pool
	begin string        // empty once it has been sent
}

// Send ends a batch at its first gate, as pgx prepares all of one before it runs any. Without a
// connection there is no transaction for a role to last in.
func (t *transaction) Send(ctx context.Context, statements ...table.Statement) error {
	if n := 1 + slices.IndexFunc(statements, func(s table.Statement) bool { return s.Gate }); n > 0 && t.tx.Conn() != nil {
		if err := t.send(ctx, statements[:n]); err != nil {
			return err
		}
		statements = statements[n:]
	}
	return t.send(ctx, statements)
}

func (t *transaction) send(ctx context.Context, statements []table.Statement) error {
	if t.begin != "" {
		statements, t.begin = slices.Concat([]table.Statement{{SQL: t.begin}}, statements), ""
	}
	// A batch that fails has its statements prepared again, which cannot be done before the
	// transaction has gone back to a savepoint. Exec prepares nothing.
	if len(statements) == 1 && strings.HasPrefix(statements[0].SQL, "ROLLBACK TO") {
		_, err := t.tx.Exec(ctx, statements[0].SQL)
		return err
	}
	var batch pgx.Batch
	for _, s := range statements {
		switch queued := batch.Queue(s.SQL, s.Args...); {
		case s.Each != nil:
			queued.Query(func(rows pgx.Rows) error { return s.Read(rows) })
		case s.Done != nil:
			queued.Exec(func(pgconn.CommandTag) error { s.Done(); return nil })
		}
	}
	return t.tx.SendBatch(ctx, &batch).Close()
}

// Commit is only for the driver's own, and may return [table.ErrWarned]. The pool's OnNotice
// is its owner's, which leaves the trace of the protocol as the way to hear a warning.
func (t *transaction) Commit(ctx context.Context, last ...table.Statement) error {
	var trace strings.Builder
	conn := t.conn.Conn().PgConn()
	listen := table.Statement{SQL: "SET LOCAL client_min_messages = warning", Done: func() {
		conn.Frontend().Trace(&trace, pgproto3.TracerOptions{SuppressTimestamps: true})
	}}
	err := t.Send(ctx, append(last, listen, table.Statement{SQL: "COMMIT"})...)
	if conn.IsClosed() { // another goroutine has its frontend now
		return cmp.Or(err, pgconn.ErrConnClosed)
	}
	if conn.Frontend().Untrace(); err != nil {
		return err
	}
	t.tx.(*face).close()
	if t.release(); strings.Contains(trace.String(), "NoticeResponse") {
		return table.ErrWarned
	}
	return nil
}

func (t *transaction) Rollback(ctx context.Context) error {
	defer t.release()
	return t.tx.Rollback(ctx)
}

// release has the pool close a connection that is still in a transaction.
func (t *transaction) release() {
	if t.conn != nil {
		t.conn.Release()
		t.conn = nil
	}
}

// A face is the driver's own transaction as a step's function has it.
type face struct {
	pgx.Tx
	closed pgx.Tx // takes its place once it has ended
}

// faceOf returns how pgx behaves in a transaction, and after it. These two take round trips
// to make but belong to no one transaction, so a connection keeps them.
func faceOf(ctx context.Context, conn *pgx.Conn) (face, error) {
	const key = "pgxonce.face"
	kept := conn.PgConn().CustomData()
	if f, made := kept[key].(face); made {
		return f, nil
	}
	nothing := pgx.TxOptions{BeginQuery: ";", CommitQuery: ";"}
	open, err1 := conn.BeginTx(ctx, nothing)
	closed, err2 := conn.BeginTx(ctx, nothing)
	err := errors.Join(err1, err2)
	if err == nil {
		err = closed.Commit(ctx)
	}
	if err == nil {
		kept[key] = face{open, closed}
	}
	return face{open, closed}, err
}

// Commit selects first, so that it fails in a transaction that has.
func (f *face) Commit(ctx context.Context) error   { return f.end(ctx, "SELECT; COMMIT") }
func (f *face) Rollback(ctx context.Context) error { return f.end(ctx, "ROLLBACK") }
func (f *face) close()                             { f.Tx = f.closed }

func (f *face) end(ctx context.Context, statement string) error {
	defer f.close()
	_, err := f.Exec(ctx, statement)
	return err
}
