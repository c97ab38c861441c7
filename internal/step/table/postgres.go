package table

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/binary"
	"time"

	"github.com/oapi-idempotency/oapi-idempotency/store"
)

const (
	// An UPDATE would read the index, and at SERIALIZABLE so conflict with the inserts of other keys.
	pgUpsert = `INSERT INTO {table} AS t (key_hash, fingerprint, expires, steps) VALUES ($1, $2, $3, $4) ON CONFLICT (key_hash) DO UPDATE `
	// pgLeave also has the commit wait for the disk and the synchronous standbys.
	pgLeave = `set_config('role', current_setting('once.role'), true),
		set_config('synchronous_commit', CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, true)`
)

// postgres keeps nothing in a session, so it works through PgBouncer.
var postgres = dialect{
	Chores: Options{Level: sql.LevelReadCommitted},
	quote:  `"`,
	param:  `$1`,
	schema: []string{`CREATE TABLE IF NOT EXISTS {table} (
    key_hash    bytea PRIMARY KEY,
    fingerprint bytea NOT NULL,
    expires     bigint NOT NULL,
    steps       bytea NOT NULL
)`, `CREATE INDEX IF NOT EXISTS {index} ON {table} (expires)`},
	// The advisory lock is shared, and stops nobody. It shows terminate who has the row.
	lock: pgUpsert + `SET steps = t.steps || decode('0a', 'hex') || excluded.steps
		RETURNING fingerprint, expires, steps, concat(pg_try_advisory_xact_lock_shared($5::bigint), ` + pgLeave + `)`,
	put: pgUpsert + `SET fingerprint = excluded.fingerprint, expires = excluded.expires, steps = excluded.steps RETURNING ` + pgLeave,
	sweep: `DELETE FROM {table} WHERE key_hash = ANY (ARRAY(
		SELECT key_hash FROM {table} WHERE expires <= $1 ORDER BY expires LIMIT $2 FOR UPDATE SKIP LOCKED)) RETURNING key_hash`,
	open: openPostgres,
}

func openPostgres(ctx context.Context, tx Tx, t *Table) (err error) {
	t.name, err = t.name.Pin(func(statement string, arg any, into ...any) error {
		return tx.Send(ctx, Query(statement, []any{arg}, into...))
	})
	if err != nil {
		return err
	}
	var role string
	var hidden bool // from a role that a function can take
	err = tx.Send(ctx, Query(`SELECT quote_literal(current_setting('role')), CASE current_setting('fsync') WHEN 'on' THEN '' ELSE 'fsync' END,
		EXISTS (SELECT FROM pg_roles WHERE rolname !~ '^pg_' AND pg_has_role(session_user, oid, 'MEMBER') AND NOT has_schema_privilege(oid, $1::text, 'USAGE'))`,
		[]any{t.name.Schema}, &role, &t.Frail, &hidden))
	t.enter = []Statement{{SQL: `SELECT set_config('once.role', current_setting('role'), true), set_config('role', ` + role + `, true)`, Gate: hidden}}
	t.leave = plain(`SELECT ` + pgLeave)
	return err
}

func advisoryKey(key store.Key) int64 { return int64(binary.BigEndian.Uint64(key[:]) >> 1) }

// terminate spares a session that is at work, above all one that is committing.
const terminate = `SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
	WHERE locktype = 'advisory' AND objsubid = 1 AND (classid::bigint << 32 | objid::bigint) = $1::bigint
	AND datname = current_database() AND wait_event_type = 'Client'
	AND state_change <= clock_timestamp() - $2::bigint * interval '1 millisecond'`

// Asking is the savepoint of [Table.Provided].
var Asking = newSavepoint("once_ask")

// Require returns a statement for PostgreSQL that fails unless the query gives true, and so
// stops those that are sent with it; see [IsUnmet].
func Require(query string, args []any) Statement {
	return Statement{SQL: "SELECT 1 / ((" + query + "\n) IS TRUE)::int", Args: args}
}

// Provided returns checks that run a statement of [Require], and the writes as they are to
// follow those. Going back to [Asking] undoes its failure. Unless the transaction commits at
// once, they also give up their lock on the table that it reads.
func (t *Table) Provided(condition Statement, writes []Statement, commits bool) (checks, rest []Statement) {
	checks = []Statement{Asking.Set, t.enter[0], condition, Asking.Restore}
	if commits {
		return checks[:3], writes[1:] // the role has been entered
	}
	return checks, writes
}

// tryThePooler has one connection run a statement in two sessions, if a pooler lends it
// those. A driver that prepares statements fails then, as it would under load.
func (t *Table) tryThePooler(ctx context.Context) error {
	probe := Query(`SELECT $1::text AS once_`+rand.Text(), []any{""}, new(string))
	return t.Try(ctx, t.Chores, func(one Tx) error {
		if err := one.Send(ctx, probe, Statement{SQL: `ROLLBACK`}); err != nil { // frees the session, but not the connection
			return err
		}
		soon, cancel := context.WithTimeout(ctx, time.Second) // the pool or the pooler may have only one
		defer cancel()
		err := t.Try(soon, t.Chores, func(other Tx) error {
			return cmp.Or(other.Send(soon, Statement{SQL: `SELECT 1`}), one.Send(soon, probe)) // a driver may begin only now
		})
		if soon.Err() != nil {
			return ctx.Err()
		}
		return err
	})
}
