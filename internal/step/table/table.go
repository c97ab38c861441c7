// Package table is the SQL behind steps: one table of opaque rows, in three dialects.
//
// A row is also a lock. A step writes its key's row before anything is read, so the
// database itself orders the attempts at a key, and reports a snapshot that is too
// old as a conflict. A step reads no range, which would make different keys conflict
// at the stricter levels of isolation.
package table

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/oapi-idempotency/oapi-idempotency/internal/sqltable"
	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// A Row is what the table holds under a hash. Its columns are a stored format.
type Row struct {
	Key         store.Key
	Fingerprint []byte
	Expires     int64 // in Unix milliseconds
	Steps       []byte
}

// Exists is false of a row that has only a key.
func (r Row) Exists() bool { return r.Fingerprint != nil }

func (r Row) values() []any { return []any{r.Key[:], r.Fingerprint, r.Expires, r.Steps} }

func (r *Row) columns() []any { return []any{&r.Fingerprint, &r.Expires, &r.Steps} }

// A dialect is a kind of database. Its statements have {table} and {index} for the names.
type dialect struct {
	// Chores are the options of a transaction that runs no function of a user's.
	Chores Options
	// InnoDB keeps the rows that were locked after a savepoint when it goes back to that.
	// A step's own transaction has autocommit off there.
	InnoDB bool

	quote  string
	schema []string
	// lock and put take a row's values. sweep takes an expiry and a limit, and returns keys.
	lock, put, sweep string
	// read and remove lack the key that they end with, for which param stands.
	read, remove, param string
	// open checks the server, and fills in what the table needs to know of it.
	open func(context.Context, Tx, *Table) error
}

// A Table is open, and safe for concurrent use. It is the same one whatever schema or
// role a session enters.
type Table struct {
	dialect
	Database
	// Own are the options of a step's own transaction.
	Own Options
	// ReadsLock says that InnoDB's transactions are SERIALIZABLE by default, so that a
	// read of a missing row locks the gap that it would be in.
	ReadsLock bool
	// Frail, unless it is empty, is a setting by which a crash can lose a commit.
	Frail string

	kind Dialect
	name sqltable.Name
	// On PostgreSQL, enter changes to the role that opened the table, and leave back to the
	// one that the handler has taken. lock and put leave by themselves.
	enter, leave []Statement
}

// Try runs fn in a transaction, and rolls that back unless fn has committed it.
func (t *Table) Try(ctx context.Context, o Options, fn func(Tx) error) error {
	tx, err := t.Begin(ctx, o)
	if err != nil {
		return err
	}
	defer Abort(ctx, tx)
	return fn(tx)
}

// Chore runs fn in a transaction, and commits that with the statements that fn returns.
func (t *Table) Chore(ctx context.Context, fn func(Tx) ([]Statement, error)) error {
	return t.Try(ctx, t.Chores, func(tx Tx) error {
		last, err := fn(tx)
		if err != nil {
			return err
		}
		return tx.Commit(ctx, last...)
	})
}

// send runs statements as a chore.
func (t *Table) send(ctx context.Context, statements ...Statement) error {
	return t.Chore(ctx, func(Tx) ([]Statement, error) { return statements, nil })
}

// Lock waits until no other transaction has the row with the key of row. It inserts row
// if there is none, or else adds its Steps to those that are there, on a line of their own.
// They must be unlike any that are stored. That mark stays until [Table.Put] replaces it.
//
// It leaves in row what was there before. A commit then also waits until that is durable.
func (t *Table) Lock(row *Row) []Statement {
	mark, lock, into := row.Steps, Statement{SQL: t.lock, Args: row.values()}, row.columns()
	scan := func(result Rows) error {
		if err := result.Scan(into...); err != nil {
			return err
		}
		switch before, marked := bytes.CutSuffix(row.Steps, mark); {
		case !marked:
			return errors.New("its row is not as it was just written")
		case len(before) == 0:
			*row = Row{Key: row.Key}
		default:
			row.Steps = before[:len(before)-1]
		}
		return nil
	}
	switch t.kind {
	case MySQL:
		lock.Args = append(lock.Args, mark)
		return []Statement{lock, {SQL: t.byKey(t.read, row.Key).SQL + ` FOR UPDATE`, Each: scan}}
	case Postgres:
		lock.Args, into = append(lock.Args, advisoryKey(row.Key)), append(into, new(string))
	}
	lock.Each = scan
	return append(t.enter, lock)
}

// Put adds or replaces a row, or removes one that is not to exist. The transaction will
// be as durable as it can be.
func (t *Table) Put(row Row) []Statement {
	if !row.Exists() {
		return slices.Concat(t.enter, []Statement{t.byKey(t.remove, row.Key)}, t.leave)
	}
	args := row.values()
	if t.kind == MySQL {
		args = append(args, args[1:]...)
	}
	return append(t.enter, Statement{SQL: t.put, Args: args})
}

// Read reads the row with the key of into, if there is one. It locks nothing.
func (t *Table) Read(into *Row) []Statement {
	return slices.Concat(t.enter, []Statement{t.Peek(into)}, t.leave)
}

// Peek is [Table.Read] for a session that has taken no role.
func (t *Table) Peek(into *Row) Statement {
	s := t.byKey(t.read, into.Key)
	return Query(s.SQL, s.Args, into.columns()...)
}

// byKey gives MySQL a literal, which saves the round trip that prepares a statement.
func (t *Table) byKey(statement string, key store.Key) Statement {
	if t.kind == MySQL {
		return Statement{SQL: fmt.Sprintf("%sx'%x'", statement, key[:])}
	}
	return Statement{SQL: statement + t.param, Args: []any{key[:]}}
}

var (
	savepoint  = newSavepoint("once_step")
	savepoints atomic.Uint64
)

// Savepoint returns one for a step, which may be inside another attempt's. In MySQL one
// replaces another of the same name. Elsewhere it hides that only until it is released,
// and each new name would be a new prepared statement.
func (t *Table) Savepoint() *Savepoint {
	if t.kind == MySQL {
		return newSavepoint(fmt.Sprint("once_step_", savepoints.Add(1)))
	}
	return savepoint
}

// Evict ends the session that has the row's lock, if its client has been silent for so long.
// It may return [ErrNoWriter]. Only the end of its process takes SQLite's lock away.
func (t *Table) Evict(ctx context.Context, key store.Key, silent time.Duration) error {
	switch t.kind {
	case Postgres:
		return t.send(ctx, Statement{SQL: terminate, Args: []any{advisoryKey(key), silent.Milliseconds()}})
	case MySQL:
		return t.kill(ctx, key, silent)
	}
	return nil
}

// Sweep deletes a batch of the rows that had expired by then, and counts them. It passes
// over rows that are locked.
func (t *Table) Sweep(ctx context.Context, then time.Time) (n int, err error) {
	err = t.Chore(ctx, func(tx Tx) (deletions []Statement, err error) {
		each := func(row Rows) error {
			var key []byte
			err := row.Scan(&key)
			if n++; err == nil && t.kind == MySQL {
				deletions = append(deletions, t.byKey(t.remove, store.Key(key)))
			}
			return err
		}
		err = tx.Send(ctx, append(t.enter, Statement{SQL: t.sweep, Args: []any{then.UnixMilli(), sqltable.Batch}, Each: each})...)
		return deletions, err
	})
	return n, err
}
