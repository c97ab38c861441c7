//go:build slow

package once_test

import (
	"database/sql"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/internal/testkit/released"
	"github.com/oapi-idempotency/oapi-idempotency/once"
)

// buildReleased builds testdata/released as if it were a part of the last release.
func buildReleased(t *testing.T) (program string) {
	root, err := released.Dir(t.Context())
	require.NoError(t, err)
	source, err := filepath.Abs("testdata/released/main.go")
	require.NoError(t, err)
	text, err := json.Marshal(map[string]map[string]string{"Replace": {filepath.Join(root, "attempt", "main.go"): source}})
	require.NoError(t, err)
	overlay, program := filepath.Join(t.TempDir(), "overlay.json"), filepath.Join(t.TempDir(), "attempt")
	require.NoError(t, os.WriteFile(overlay, text, 0o600))
	out, err := exec.CommandContext(t.Context(), "go", "build", "-C", root, "-buildvcs=false", "-overlay", overlay, "-o", program, "./attempt").CombinedOutput()
	require.NoError(t, err, "%s", out)
	return program
}

func TestBesideTheLastRelease(t *testing.T) {
	program := buildReleased(t)
	old := func(b *bank, keyAndSteps ...string) []string {
		out, err := exec.CommandContext(b.t.Context(), program, append([]string{string(b.dialect), b.pool.(sqlPool).source}, keyAndSteps...)...).CombinedOutput()
		require.NoError(b.t, err, "%s", out)
		return strings.Split(string(out), "\n")
	}
	eachTarget(t, func(tg target) bool {
		return tg.name == "SQLite" || tg.level == sql.LevelRepeatableRead && !strings.HasPrefix(tg.name, "pgx")
	}, bothWays(map[string]func(*testing.T, *bank, runner){
		"what it began is finished": func(t *testing.T, b *bank, run runner) {
			began, ctx := old(b, "k", "order", "charge"), b.attempt("k")
			id, err := run(ctx, "order", b.never)
			require.NoError(t, err)
			assert.Equal(t, 42, id)
			key, err := b.call(ctx, "charge", echo)
			require.NoError(t, err)
			assert.Equal(t, began[1], key+" <nil>")
			_, err = run(ctx, "paid", record)
			require.NoError(t, err)

			for _, line := range old(b, "k", "order", "charge", "paid")[:3] {
				assert.Contains(t, line, "its row has format 2")
			}
			assert.Equal(t, 2, b.count("payments"))
		},
		"it repeats nothing of ours": func(t *testing.T, b *bank, run runner) {
			_, err := run(b.attempt("k"), "order", record)
			require.NoError(t, err)
			assert.Contains(t, old(b, "k", "order")[0], "its row has format 2")
			assert.Equal(t, 1, b.count("payments"))
		},
		"it stops at a step of ours that is torn": func(t *testing.T, b *bank, run runner) {
			old(b, "k", "order")
			_, err := run(once.AnyOrder(b.attempt("k")), "paid", statements(`COMMIT`).paying(true, errDeclined))
			require.Error(t, err)
			old(b, "k", "order", "paid")
			assert.Equal(t, 2, b.count("payments"))
		},
		"what its function committed is not repeated": func(t *testing.T, b *bank, run runner) {
			old(b, "k", "commit")
			_, err := run(b.attempt("k"), "commit", b.never)
			require.ErrorIs(t, err, once.ErrOverruled)
		},
	}))
}
