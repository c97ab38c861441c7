package sqlonce

import (
	"cmp"
	"context"
	"database/sql"
	sqldriver "database/sql/driver"
	"errors"

	"github.com/oapi-idempotency/oapi-idempotency/internal/step/table"
)

type driver struct {
	db  *sql.DB
	cfg Config
}

func (d driver) Begin(ctx context.Context, o table.Options) (table.Tx, error) {
	options := &sql.TxOptions{Isolation: cmp.Or(o.Level, d.cfg.Isolation)}
	if o.Before == "" {
		tx, err := d.db.BeginTx(ctx, options)
		return d.Wrap(tx), err
	}
	for tries := d.db.Stats().Idle; ; tries-- { // as BeginTx does, it passes over dead connections
		conn, err := d.db.Conn(ctx)
		if err != nil {
			return nil, err
		}
		t := &transaction{conn: conn, after: o.After}
		if _, err = conn.ExecContext(ctx, o.Before); err == nil {
			if t.tx, err = conn.BeginTx(ctx, options); err == nil {
				return t, nil
			}
		}
		if !errors.Is(t.end(ctx, err), sqldriver.ErrBadConn) || tries <= 0 {
			return nil, err
		}
	}
}

func (d driver) Wrap(tx *sql.Tx) table.Tx {
	return &transaction{tx: tx, joins: d.cfg.Dialect == Postgres}
}

func (driver) Unwrap(tx table.Tx) *sql.Tx { return tx.(*transaction).tx }

type transaction struct {
	tx *sql.Tx
	// joins says that the database takes several statements as one, if they have no arguments.
	joins bool
	// conn, unless it is nil, has been changed for the transaction. after changes it back.
	conn  *sql.Conn
	after string
}

func (t *transaction) Send(ctx context.Context, statements ...table.Statement) error {
	bare := func(s table.Statement) bool { return t.joins && s.Args == nil && s.Each == nil }
	for len(statements) > 0 {
		s, n := statements[0], 1
		for ; bare(s) && n < len(statements) && bare(statements[n]) && statements[n].Done == nil; n++ {
			s.SQL += "; " + statements[n].SQL
		}
		if err := t.send(ctx, s); err != nil {
			return err
		}
		if statements = statements[n:]; s.Done != nil {
			s.Done()
		}
	}
	return nil
}

func (t *transaction) send(ctx context.Context, s table.Statement) error {
	if s.Each == nil {
		_, err := t.tx.ExecContext(ctx, s.SQL, s.Args...)
		return err
	}
	rows, err := t.tx.QueryContext(ctx, s.SQL, s.Args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	return s.Read(rows)
}

func (t *transaction) Commit(ctx context.Context, last ...table.Statement) error {
	if err := t.Send(ctx, last...); err != nil {
		return err
	}
	return t.end(ctx, t.tx.Commit())
}

func (t *transaction) Rollback(ctx context.Context) error { return t.end(ctx, t.tx.Rollback()) }

// end returns outcome, and gives the connection back to the pool as it was. It first
// makes sure that no transaction is left, which the change could commit.
func (t *transaction) end(ctx context.Context, outcome error) error {
	if t.conn == nil {
		return outcome
	}
	ctx, cancel := table.Cleanup(ctx)
	defer cancel()
	if outcome != nil {
		_, _ = t.conn.ExecContext(ctx, "ROLLBACK") // SQLite fails if there is none
	}
	if _, err := t.conn.ExecContext(ctx, t.after); err != nil {
		_ = t.conn.Raw(func(any) error { return sqldriver.ErrBadConn })
	}
	_ = t.conn.Close()
	t.conn = nil
	return outcome
}
