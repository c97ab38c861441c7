package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	module        = "github.com/oapi-idempotency/oapi-idempotency"
	upstreamMain  = "github.com/oapi-codegen/oapi-codegen/v2/cmd/oapi-codegen"
	ours, theirs  = "oapi-idempotency", "oapi-codegen"
	repositoryDir = "../.."
)

// bin holds both commands, built from the versions in go.mod.
var bin string

func TestMain(m *testing.M) {
	var err error
	if bin, err = os.MkdirTemp("", "bin"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(bin)
	m.Run()
}

var build = sync.OnceValue(func() error {
	// The test cache knows only of files that a test looks at, not of those that
	// the go commands below compile.
	for _, dir := range []string{"cmd", "internal", "plugin", "policy", "retry", "store"} {
		if err := filepath.WalkDir(filepath.Join(repositoryDir, dir), func(_ string, _ fs.DirEntry, err error) error { return err }); err != nil {
			return err
		}
	}
	if out, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", bin, ".", upstreamMain).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
})

// built returns the path of ours or theirs.
func built(t testing.TB, name string) string {
	t.Helper()
	require.NoError(t, build())
	return filepath.Join(bin, name)
}

// A shell runs programs in a directory, with some variables added.
type shell struct {
	t   testing.TB
	dir string
	env []string
}

func (s shell) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.t.Context(), program, args...)
	cmd.Dir = s.dir
	cmd.Env = append(append(cmd.Environ(), "GOWORK=off"), s.env...)
	return cmd
}

// run returns the standard output of a program, which must succeed.
func (s shell) run(program string, args ...string) string {
	s.t.Helper()
	var stderr bytes.Buffer
	cmd := s.command(program, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(s.t, err, "%s\n%s%s", cmd, out, &stderr)
	return string(out)
}

func (s shell) write(name, text string) {
	s.t.Helper()
	path := filepath.Join(s.dir, name)
	require.NoError(s.t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(s.t, os.WriteFile(path, []byte(text), 0o644))
}

func read(t testing.TB, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(text)
}

// copyOf returns a shell in a fresh copy of a directory.
func copyOf(t testing.TB, dir string) shell {
	t.Helper()
	s := shell{t: t, dir: t.TempDir()}
	require.NoError(t, os.CopyFS(s.dir, os.DirFS(dir)))
	return s
}
