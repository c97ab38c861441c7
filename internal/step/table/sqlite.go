package table

import (
	"context"
	"fmt"
)

const liteUpsert = `INSERT INTO {table} (key_hash, fingerprint, expires, steps) VALUES (?, ?, ?, ?) ON CONFLICT (key_hash) DO UPDATE `

// sqlite has one writer at a time, so the lock on a row is that on the file.
var sqlite = dialect{
	quote: `"`,
	param: `?`,
	schema: []string{`CREATE TABLE IF NOT EXISTS {table} (
    key_hash    BLOB PRIMARY KEY NOT NULL,
    fingerprint BLOB NOT NULL,
    expires     INTEGER NOT NULL,
    steps       BLOB NOT NULL
)`, `CREATE INDEX IF NOT EXISTS {index} ON {table} (expires)`},
	// In a database of UTF-16, each || drops an odd last byte. So it is given some to spare.
	lock: liteUpsert + `SET steps = substr(CAST(steps || (x'0a' || (excluded.steps || x'202020')) AS BLOB),
		1, length(CAST(steps AS BLOB)) + 1 + length(excluded.steps)) RETURNING fingerprint, expires, steps`,
	put:   liteUpsert + `SET fingerprint = excluded.fingerprint, expires = excluded.expires, steps = excluded.steps`,
	sweep: `DELETE FROM {table} WHERE key_hash IN (SELECT key_hash FROM {table} WHERE expires <= ? LIMIT ?) RETURNING key_hash`,
	open:  openSQLite,
}

// openSQLite has steps flush their commits, which cannot be asked for within a transaction.
func openSQLite(ctx context.Context, tx Tx, t *Table) error {
	const full, pragma = 2, "PRAGMA synchronous = "
	var level int
	err := tx.Send(ctx, Query(`PRAGMA synchronous`, nil, &level))
	if level < full {
		t.Own = Options{Before: fmt.Sprint(pragma, full), After: fmt.Sprint(pragma, level)}
	}
	return err
}
