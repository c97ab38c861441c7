package ledger_test

import (
	"database/sql"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/handlers/internal/ledger"
)

func exec(t *testing.T, path, statements string) {
	t.Helper()
	db, err := sql.Open("sqlite", path)
	require.NoError(t, err)
	_, err = db.ExecContext(t.Context(), statements)
	require.NoError(t, err)
	require.NoError(t, db.Close())
}

func TestManyCanCreateOneLedgerAtOnce(t *testing.T) {
	for range 10 {
		path := filepath.Join(t.TempDir(), "ledger.db")
		var wg sync.WaitGroup
		for range 6 {
			wg.Go(func() {
				l, err := ledger.Open(t.Context(), path)
				if !assert.NoError(t, err) {
					return
				}
				var mode string
				assert.NoError(t, l.Reader.QueryRowContext(t.Context(), `PRAGMA journal_mode`).Scan(&mode))
				assert.Equal(t, "wal", mode)
				assert.NoError(t, l.Close())
			})
		}
		wg.Wait()
	}
}

func TestPathIsOnlyAPath(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"a b?mode=ro#%41é.db", ":memory:", "file:x"} {
		l, err := ledger.Open(t.Context(), name)
		require.NoError(t, err)
		require.NoError(t, l.Close())
		assert.FileExists(t, name)
	}
	_, err := ledger.Open(t.Context(), filepath.Join("no such folder", "ledger.db"))
	require.ErrorContains(t, err, "no such folder")
}

func TestOtherFilesAreRefusedAndLeftAlone(t *testing.T) {
	for cause, create := range map[string]func(path string){
		"not a database":    func(path string) { require.NoError(t, os.WriteFile(path, []byte("Notes, and no ledger.\n"), 0o600)) },
		"another program's": func(path string) { exec(t, path, `CREATE TABLE notes (text)`) },
		"it has format 99": func(path string) {
			l, err := ledger.Open(t.Context(), path)
			require.NoError(t, err)
			require.NoError(t, l.Close())
			exec(t, path, `PRAGMA user_version = 99`)
		},
	} {
		path := filepath.Join(t.TempDir(), "ledger.db")
		create(path)
		before, err := os.ReadFile(path)
		require.NoError(t, err)

		_, err = ledger.Open(t.Context(), path)
		require.ErrorContains(t, err, cause)
		require.ErrorContains(t, err, path)
		after, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, before, after, cause)
	}
}
