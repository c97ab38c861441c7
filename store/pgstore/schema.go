package pgstore

import (
	"cmp"
	"context"
	"embed"
	"fmt"
	"strconv"
	"strings"

	"github.com/oapi-idempotency/oapi-idempotency/internal/sqltable"
)

// DefaultTable is the table that a store uses unless [Config] names another.
const DefaultTable = "idempotency_records"

// Schema returns the statements that create a store's table, as named in
// [Config].Table. Where the table exists, [New] needs no right but to select,
// insert, update and delete its rows.
func Schema(table string) string {
	name, _ := parseName(table) // New reports a bad one
	return name.Fill(source("schema"))
}

func parseName(table string) (sqltable.Name, error) {
	return sqltable.Parse(cmp.Or(table, DefaultTable), "_expiry", `"`)
}

//go:embed sql
var sources embed.FS

// source returns a statement of the folder sql.
func source(name string) string {
	text, _ := sources.ReadFile("sql/" + name + ".sql")
	return string(text)
}

// setUp creates the table if it is missing, and checks that it can keep records.
func (t *table) setUp(ctx context.Context, cfg Config) (err error) {
	var exists bool
	switch err := t.pool.QueryRow(ctx, "SELECT to_regclass($1) IS NOT NULL", t.name.String()).Scan(&exists); {
	case err != nil:
		return err
	case !exists && cfg.RequireTable:
		return fmt.Errorf("the database has no table %s", t.name)
	case !exists:
		// Sent together, the statements are one transaction.
		if _, err := t.pool.Exec(ctx, "SET LOCAL lock_timeout = 0;"+sqltable.InTurn+";"+Schema(cfg.Table)); err != nil {
			return fmt.Errorf("the table %s is missing, and cannot be created; pgstore.Schema has its DDL: %w", t.name, err)
		}
	}
	t.name, err = t.name.Pin(func(statement string, arg any, into ...any) error {
		return t.pool.QueryRow(ctx, statement, arg).Scan(into...)
	})
	if err != nil {
		return err
	}
	parts := strings.NewReplacer("{records}", source("records"), "{format}", strconv.Itoa(formatVersion))
	for _, name := range []string{"insert", "update", "write", "read", "holds", "list", "enrol", "sweep"} {
		t.sql[name] = t.name.Fill(parts.Replace(source(name)))
	}
	for { // rehearses the statements that write, on no rows
		if err = t.write(ctx, nil); err == nil && cfg.SweepInterval > 0 {
			_, err = t.exec(ctx, t.sql["sweep"], 0)
		}
		if err == nil {
			return nil
		} else if !locked(err) { // as it is while another server makes sure of the index
			return fmt.Errorf("the table %s cannot be used; it needs the columns of pgstore.Schema, and %s: %w", t.name, sqltable.Grants, err)
		}
	}
}
