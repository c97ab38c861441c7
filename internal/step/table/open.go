package table

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/oapi-idempotency/oapi-idempotency/internal/sqltable"
	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// A Dialect is an sqlonce.Dialect.
type Dialect string

// The dialects.
const (
	Postgres Dialect = "postgres"
	MySQL    Dialect = "mysql"
	SQLite   Dialect = "sqlite"
)

func (d Dialect) table(name string) (*Table, error) {
	known, found := map[Dialect]dialect{Postgres: postgres, MySQL: mysql, SQLite: sqlite}[d]
	n, err := sqltable.Parse(cmp.Or(name, "idempotency_steps"), "_expires", known.quote)
	switch {
	case !found:
		err = fmt.Errorf("Config.Dialect is %q; it must be sqlonce.Postgres, MySQL or SQLite", d)
	case strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_.") != "": // in MySQL, the meaning of others depends on the file system
		err = fmt.Errorf("the table's name %q is not in lower-case letters, digits and underscores", name)
	case n.Schema != "" && d == SQLite:
		err = fmt.Errorf("the table's name %q has a schema, but in SQLite it must be in the main database", name)
	}
	return &Table{dialect: known, kind: d, name: n}, err
}

// Schema returns the statements that create the named table if it is missing.
func (d Dialect) Schema(name string) (statements []string, err error) {
	t, err := d.table(name)
	if err != nil {
		return nil, err
	}
	for _, s := range t.schema {
		statements = append(statements, t.name.Fill(s))
	}
	return statements, nil
}

// Open returns the named table, once it has seen that all its statements work.
func (d Dialect) Open(ctx context.Context, db Database, name string, mayCreate bool) (t *Table, err error) {
	defer func() {
		if hasCode(err, "26000", "42P05") { // invalid_sql_statement_name, duplicate_prepared_statement
			err = fmt.Errorf("a pooler does not keep prepared statements with their connection; "+
				"add default_query_exec_mode=exec to pgx's URL, or set max_prepared_statements in PgBouncer 1.21 or later: %w", err)
		}
	}()
	if t, err = d.table(name); err != nil {
		return nil, err
	}
	t.Database = db
	// It looks first, so that a user who may not create the table can use one that a migration made.
	look := Statement{SQL: t.name.Fill(`SELECT key_hash, fingerprint, expires, steps FROM {table} WHERE 1 = 0`)}
	if unread := t.send(ctx, look); unread != nil {
		if !mayCreate {
			return nil, fmt.Errorf("%s cannot be read: %w", t.name, unread)
		}
		create, _ := d.Schema(name)
		if d == Postgres {
			create = slices.Insert(create, 0, sqltable.InTurn)
		}
		switch err := cmp.Or(t.send(ctx, plain(create...)...), t.send(ctx, look)); {
		case err == nil:
		case err.Error() == unread.Error(): // as when the database is away
			return nil, err
		default:
			return nil, fmt.Errorf("%s can be neither created (%w) nor read (%w); Schema has its DDL, and it needs %s", t.name, err, unread, sqltable.Grants)
		}
	}
	if err := t.Try(ctx, t.Chores, func(tx Tx) error { return t.open(ctx, tx, t) }); err != nil {
		return nil, err
	}
	t.read, t.remove = `SELECT fingerprint, expires, steps FROM {table} WHERE key_hash = `, `DELETE FROM {table} WHERE key_hash = `
	for _, s := range []*string{&t.lock, &t.put, &t.sweep, &t.read, &t.remove} {
		*s = t.name.Fill(*s)
	}
	if err := t.rehearse(ctx); err != nil {
		return nil, fmt.Errorf("%s cannot be used; it needs the columns of Schema, transactions, and %s: %w", t.name, sqltable.Grants, err)
	}
	if d == Postgres {
		err = t.tryThePooler(ctx)
	}
	return t, err
}

// rehearse runs each statement on a row of its own, and commits nothing.
func (t *Table) rehearse(ctx context.Context) error {
	text := []byte(rand.Text())
	row := Row{Key: store.Key(text), Fingerprint: text[:16], Steps: text}
	left, sp := Row{Key: row.Key}, t.Savepoint()
	err := t.Try(ctx, t.Chores, func(tx Tx) error {
		return tx.Send(ctx, slices.Concat([]Statement{sp.Set}, t.Lock(new(row)), t.Put(left), t.Put(row), []Statement{sp.Restore}, t.Read(&left))...)
	})
	if err == nil && left.Exists() {
		return fmt.Errorf("a rollback left its row %s in place", row.Key)
	}
	return err
}
