package table

import (
	"context"
	"database/sql"
	"time"
)

// A Database is a pool of connections, whatever its driver.
type Database interface {
	Begin(ctx context.Context, o Options) (Tx, error)
}

// Options say how a transaction is begun.
type Options struct {
	// Level, if it is sql.LevelDefault, is that of steps.
	Level sql.IsolationLevel
	// Before, unless it is empty, changes the session before the transaction. After
	// changes it back, or else the connection is closed.
	Before, After string
}

// A Tx is a transaction, whatever its driver.
type Tx interface {
	// Send runs statements in order until one fails, in as few round trips as it can.
	Send(ctx context.Context, statements ...Statement) error
	// Commit is Send with COMMIT as a last statement. If it fails, call Rollback.
	Commit(ctx context.Context, last ...Statement) error
	Rollback(ctx context.Context) error
}

// Abort rolls tx back unless it has ended. If that fails, the driver drops the
// connection, which comes to the same.
func Abort(ctx context.Context, tx Tx) {
	ctx, cancel := Cleanup(ctx)
	defer cancel()
	_ = tx.Rollback(ctx)
}

// Cleanup returns a context for undoing what was done under ctx, which may have ended.
func Cleanup(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
}

// A Statement is one statement of SQL.
type Statement struct {
	SQL  string
	Args []any
	// Each, unless it is nil, is called for each row of the result.
	Each func(Rows) error
	// Done, unless it is nil, is called once a statement without Each has succeeded.
	Done func()
	// Gate says that the statements after it may fail to be prepared until it has run.
	Gate bool
}

// Query returns a statement that scans its row, if it has one, into the pointers.
func Query(query string, args []any, into ...any) Statement {
	return Statement{SQL: query, Args: args, Each: func(row Rows) error { return row.Scan(into...) }}
}

func plain(texts ...string) (statements []Statement) {
	for _, text := range texts {
		statements = append(statements, Statement{SQL: text})
	}
	return statements
}

// Rows are a result, as pgx and database/sql both give it.
type Rows interface {
	Next() bool
	Scan(into ...any) error
	Err() error
}

// Read passes the rows to s.Each. The caller closes them.
func (s Statement) Read(rows Rows) error {
	for rows.Next() {
		if err := s.Each(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// A Savepoint is where a step began. It ends with its transaction, so whether it is
// still there tells whether the transaction is still the same.
type Savepoint struct{ Set, Restore, Release Statement }

func newSavepoint(name string) *Savepoint {
	s := plain("SAVEPOINT "+name, "ROLLBACK TO SAVEPOINT "+name, "RELEASE SAVEPOINT "+name)
	return &Savepoint{s[0], s[1], s[2]}
}
