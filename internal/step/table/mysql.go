package table

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/oapi-idempotency/oapi-idempotency/store"
)

const myUpsert = `INSERT INTO {table} (key_hash, fingerprint, expires, steps, holder) VALUES (?, ?, ?, ?, CONNECTION_ID()) ON DUPLICATE KEY UPDATE `

// mysql is also MariaDB. It locks only rows that exist, so it takes no gap locks. Its
// extra column, holder, shows kill which connection has a row. Its top 16 bits count the
// locks, so that one which is still held differs from the last that was committed.
var mysql = dialect{
	Chores: Options{Level: sql.LevelReadCommitted},
	InnoDB: true,
	quote:  "`",
	schema: []string{`CREATE TABLE IF NOT EXISTS {table} (
    key_hash    BINARY(16) PRIMARY KEY,
    fingerprint BINARY(16) NOT NULL,
    expires     BIGINT NOT NULL,
    steps       LONGBLOB NOT NULL,
    holder      BIGINT UNSIGNED NOT NULL,
    INDEX {index} (expires)
) ENGINE = InnoDB`},
	lock: myUpsert + `steps = CONCAT(steps, x'0a', ?), holder = CONNECTION_ID() | ((((holder >> 48) + 1) % 32768) << 48)`,
	put:  myUpsert + `fingerprint = ?, expires = ?, steps = ?`,
	// Each row is then deleted by itself. Given several, the optimizer may choose a scan,
	// which waits for the rows of other keys, and which sql_safe_updates refuses.
	sweep: `SELECT key_hash FROM {table} WHERE expires <= ? ORDER BY expires LIMIT ? FOR UPDATE SKIP LOCKED`,
	open:  openMySQL,
}

// openMySQL turns autocommit off for steps. A deadlock rolls the whole transaction back,
// and what a function did after ignoring it would otherwise commit by itself.
func openMySQL(ctx context.Context, tx Tx, t *Table) error {
	var database sql.NullString
	var autocommit bool
	var level string // MySQL and MariaDB have each had two names for it
	err := tx.Send(ctx,
		Query(`SELECT DATABASE(), @@autocommit = 1, IF(@@innodb_flush_log_at_trx_commit IN (1, 3), '', 'innodb_flush_log_at_trx_commit')`,
			nil, &database, &autocommit, &t.Frail),
		Query(`SHOW VARIABLES WHERE Variable_name IN ('transaction_isolation', 'tx_isolation')`, nil, new(string), &level))
	t.name.Schema, t.ReadsLock = cmp.Or(t.name.Schema, database.String), level == "SERIALIZABLE"
	if autocommit {
		t.Own = Options{Before: `SET autocommit = 0`, After: `SET autocommit = 1`}
	}
	return err
}

// JustLost reports whether the last statement of a transaction of MySQL's lost it a conflict.
// What ran before was then rolled back, and nothing has run since: any statement on a
// table would have cleared the session's errors.
func JustLost(ctx context.Context, tx Tx) (lost bool) {
	err := tx.Send(ctx, Statement{SQL: `SHOW ERRORS`, Each: func(row Rows) error {
		var code int
		err := row.Scan(new(string), &code, new(string))
		lost = lost || code == 1213 || code == 1020 || code == 1205
		return err
	}})
	return lost && err == nil
}

// Outdated fails a transaction of MySQL's whose snapshot is older than its key's latest
// step, as PostgreSQL does by itself. The error is the server's own for a deadlock, which
// callers know to retry.
var Outdated = Statement{SQL: `SIGNAL SQLSTATE '40001' SET MYSQL_ERRNO = 1213,
	MESSAGE_TEXT = 'Another step of the key committed after this transaction first read; try restarting transaction'`}

// ErrNoWriter means that InnoDB has no lock on a row but those of readers, whom it does not name.
var ErrNoWriter = errors.New("no transaction is writing the row")

// kill needs no privilege, as a user may see and end its own connections.
func (t *Table) kill(ctx context.Context, key store.Key, silent time.Duration) error {
	var committed, holder uint64
	query := t.byKey(t.name.Fill(`SELECT holder FROM {table} WHERE key_hash = `), key).SQL
	if err := t.send(ctx, Query(query, nil, &committed)); err != nil {
		return err
	}
	stalled := map[uint64]bool{}
	// MySQL's information_schema.processlist fails if any statement has binary data.
	sessions := Statement{SQL: `SHOW PROCESSLIST`, Each: func(row Rows) error {
		var id uint64
		var command string
		var seconds sql.Null[int64]
		columns, _ := row.(*sql.Rows).Columns() // MariaDB has more of them
		wanted, into := map[string]any{"Id": &id, "Command": &command, "Time": &seconds}, make([]any, len(columns))
		for i, column := range columns {
			into[i] = cmp.Or[any](wanted[column], new(any))
		}
		err := row.Scan(into...)
		stalled[id] = command == "Sleep" && seconds.V >= int64(silent.Seconds())
		return err
	}}
	return t.Try(ctx, Options{Level: sql.LevelReadUncommitted}, func(tx Tx) error {
		err := tx.Send(ctx, Query(query, nil, &holder), sessions)
		switch id := holder % (1 << 48); {
		case err != nil:
		case holder == 0 || holder == committed:
			err = ErrNoWriter
		case stalled[id]:
			err = tx.Send(ctx, Statement{SQL: fmt.Sprint("KILL ", id)})
		}
		return err
	})
}
