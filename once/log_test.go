package once_test

import (
	"bytes"
	"context"
	"database/sql"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/internal/core/attempt"
	"github.com/oapi-idempotency/oapi-idempotency/once"
	"github.com/oapi-idempotency/oapi-idempotency/once/sqlonce"
	"github.com/oapi-idempotency/oapi-idempotency/plugin/idemtest"
)

// Echo makes a bare 500 of a handler's error, so only the log can say what to mend.
func TestMistakesAreLogged(t *testing.T) {
	db, others := openShop()
	defer db.Close()
	var log bytes.Buffer
	steps, err := sqlonce.New(t.Context(), db, sqlonce.Config{Dialect: sqlonce.SQLite, Logger: slog.New(slog.NewTextHandler(&log, nil))})
	require.NoError(t, err)
	request := func(key string) context.Context { return idemtest.Attempt{Key: key}.Context(t.Context()) }
	under := func(host attempt.Host) context.Context { return attempt.Keyless(t.Context(), &host) }
	returning := func(ctx context.Context, name string, fn func() error) error {
		_, err := once.Do(ctx, steps, name, func(*sql.Tx) (string, error) { return "secret", fn() })
		return err
	}
	do := func(ctx context.Context, name string) error { return returning(ctx, name, func() error { return nil }) }

	for line, mistake := range map[string]func(context.Context) error{
		"once.Unkeyed(ctx)":       func(context.Context) error { return do(t.Context(), "pay") },
		"Steps: steps":            func(context.Context) error { return do(under(attempt.Host{}), "pay") },
		"these are not the steps": func(context.Context) error { return do(under(attempt.Host{Steps: others}), "pay") },
		"name is empty":           func(ctx context.Context) error { return do(ctx, "") },
		"already used the name": func(ctx context.Context) error {
			require.NoError(t, do(ctx, "pay"))
			return do(ctx, "pay")
		},
		"from within another": func(ctx context.Context) error {
			return returning(ctx, "pay", func() error { return do(ctx, "ship") })
		},
		"field amount: it is not exported": func(ctx context.Context) error {
			type lossy struct{ amount int }
			_, err := once.Call(ctx, steps, "charge", func(string) (lossy, error) { return lossy{1}, nil })
			return err
		},
		"make a decline its result": func(ctx context.Context) error {
			_, err := once.Call(ctx, steps, "charge", func(string) (int, error) { return 0, errDeclined })
			require.ErrorIs(t, err, errDeclined)
			return do(ctx, "ship")
		},
		"no longer fits its type": func(context.Context) error {
			require.NoError(t, do(request("k"), "pay"))
			_, err := once.Do(request("k"), steps, "pay", func(*sql.Tx) (int, error) { return 0, nil })
			return err
		},
		"the store does not answer": func(ctx context.Context) error {
			attempt.From(ctx).Lease = silentStore{}
			return do(ctx, "pay")
		},
	} {
		log.Reset()
		require.Error(t, mistake(request(line)), line)
		assert.Contains(t, log.String(), line)
		assert.NotContains(t, log.String(), "secret")
	}

	log.Reset()
	require.ErrorIs(t, returning(request("declined"), "pay", func() error { return errDeclined }), errDeclined)
	assert.Empty(t, log.String(), "a function's own error may hold its caller's data")
}
