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
		s := &session{conn: conn, after: o.After}
		if _, err = conn.ExecContext(ctx, o.Before); err == nil {
			if s.tx, err = conn.BeginTx(ctx, options); err == nil {
				return s, nil
			}
		}
		if !errors.Is(s.end(ctx, err), sqldriver.ErrBadConn) || tries <= 0 {
			return nil, err
		}
	}
}

func (d driver) Wrap(tx *sql.Tx) table.Tx {
	return transaction{tx: tx, joins: d.cfg.Dialect == Postgres}
}

func (driver) Unwrap(tx table.Tx) *sql.Tx { return tx.(interface{ unwrap() *sql.Tx }).unwrap() }

type transaction struct {
	tx *sql.Tx
	// joins says that the database takes several statements as one, if they have no arguments.
	joins bool
}

func (t transaction) unwrap() *sql.Tx                { return t.tx }
func (t transaction) Rollback(context.Context) error { return t.tx.Rollback() }

func (t transaction) Commit(ctx context.Context, last ...table.Statement) error {
	if err := t.Send(ctx, last...); err != nil {
		return err
	}
	return t.tx.Commit()
}

func (t transaction) Send(ctx context.Context, statements ...table.Statement) error {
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

func (t transaction) send(ctx context.Context, s table.Statement) error {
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

// A session is a transaction on a connection that has been changed for it.
type session struct {
	transaction
	conn  *sql.Conn // nil once it has ended
	after string
}

func (s *session) Commit(ctx context.Context, last ...table.Statement) error {
	if err := s.transaction.Commit(ctx, last...); err != nil {
		return err
	}
	return s.end(ctx, nil)
}

func (s *session) Rollback(ctx context.Context) error { return s.end(ctx, s.tx.Rollback()) }

// end returns outcome, and gives the connection back to the pool as it was. It first
// makes sure that no transaction is left, which the change could commit.
func (s *session) end(ctx context.Context, outcome error) error {
	if s.conn == nil {
		return outcome
	}
	ctx, cancel := table.Cleanup(ctx)
	defer cancel()
	if outcome != nil {
		_, _ = s.conn.ExecContext(ctx, "ROLLBACK") // SQLite fails if there is none
	}
	if _, err := s.conn.ExecContext(ctx, s.after); err != nil {
		_ = s.conn.Raw(func(any) error { return sqldriver.ErrBadConn })
	}
	_ = s.conn.Close()
	s.conn = nil
	return outcome
}
