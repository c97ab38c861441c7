package handlers

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"time"

	"github.com/oapi-idempotency/oapi-idempotency/plugin"
)

// once runs effect within tx, unless an earlier try of this request committed
// it. Either way it leaves the outcome in *result, which effect must fill in.
func once[T any](ctx context.Context, tx *sql.Tx, result *T, effect func() error) error {
	attempt, keyed := plugin.AttemptFrom(ctx)
	if !keyed {
		return effect()
	}

	// A row past its expiry counts as absent: its key is free again.
	var earlier []byte
	err := tx.QueryRowContext(ctx, `SELECT result FROM attempts WHERE id = ? AND expires > ?`,
		attempt.ID, time.Now().UnixMilli()).Scan(&earlier)
	if err == nil {
		return json.Unmarshal(earlier, result)
	} else if !errors.Is(err, sql.ErrNoRows) {
		return err
	}

	if err := effect(); err != nil {
		return err
	}
	outcome, err := json.Marshal(result)
	if err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, `INSERT OR REPLACE INTO attempts (id, expires, result) VALUES (?, ?, ?)`,
		attempt.ID, attempt.Expires.UnixMilli(), string(outcome))
	return err
}

// writeOnce commits effect and its attempt id together, or neither.
func writeOnce[T any](ctx context.Context, s *server, result *T, effect func(*sql.Tx) error) error {
	return s.ledger.Write(ctx, func(tx *sql.Tx) error {
		if err := once(ctx, tx, result, func() error { return effect(tx) }); err != nil {
			return err
		}
		return sweepAttempts(ctx, tx)
	})
}

// sweepAttempts deletes expired rows faster than writes add them, and few enough
// at a time that no request waits for a day's worth.
func sweepAttempts(ctx context.Context, tx *sql.Tx) error {
	_, err := tx.ExecContext(ctx, `DELETE FROM attempts WHERE id IN (SELECT id FROM attempts WHERE expires <= ? LIMIT 16)`,
		time.Now().UnixMilli())
	return err
}
