//go:build slow

// Package examples_test runs each router's example as its reader would.
package examples_test

import (
	"bufio"
	"debug/buildinfo"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/internal/testkit/redistest"
)

const redisModule = "github.com/redis/go-redis/v9"

// routers has the module of each example's router.
var routers = map[string]string{
	"echo":    "github.com/labstack/echo/v4",
	"echo5":   "github.com/labstack/echo/v5",
	"nethttp": "",
	"chi":     "github.com/go-chi/chi/v5",
	"gorilla": "github.com/gorilla/mux",
	"gin":     "github.com/gin-gonic/gin",
}

func TestExamples(t *testing.T) {
	bin := build(t)
	redisURL := "redis://" + redistest.Start(t).Addr

	for name, router := range routers {
		program := filepath.Join(bin, name)
		t.Run(name+" replays", func(t *testing.T) {
			s := start(t, program, "")
			first := s.order("key-1", "a", "tea")
			assert.Equal(t, http.StatusCreated, first.status, first.body)
			assert.False(t, first.replayed)
			assert.Equal(t, answer{first.status, first.body, true}, s.order("key-1", "a", "tea"))
			assert.Contains(t, s.order("key-1", "a", "coffee").body, "idempotency_key_reused")
			assert.Contains(t, s.order("key-1", "", "tea").body, "idempotency_key_required")
			assert.Equal(t, http.StatusUnauthorized, s.order("key-3", "a", "tea").status)
			assert.NotEqual(t, first.body, s.order("key-2", "a", "tea").body)

			log := s.stop()
			assert.Equal(t, 1, strings.Count(log, "account-1 ordered"), log)
			assert.Equal(t, 1, strings.Count(log, "account-2 ordered"), log)
		})
		t.Run(name+" replays from Redis after a restart", func(t *testing.T) {
			before := start(t, program, redisURL)
			first := before.order("key-1", name, "tea")
			before.stop()
			after := start(t, program, redisURL)
			assert.Equal(t, answer{http.StatusCreated, first.body, true}, after.order("key-1", name, "tea"))
			assert.NotContains(t, after.stop(), "ordered")
		})
		t.Run(name+" links only what it uses", func(t *testing.T) {
			want := slices.DeleteFunc([]string{router, redisModule}, func(module string) bool { return module == "" })
			assert.ElementsMatch(t, want, heavyModules(t, program))
		})
	}
	t.Run("a client links nothing of a server", func(t *testing.T) {
		assert.Empty(t, heavyModules(t, filepath.Join(bin, "payout")))
	})
}

// build returns a directory with a program for each example.
func build(t *testing.T) string {
	// The test cache knows only of files that a test looks at, not of those that
	// the go command compiles.
	for _, dir := range []string{"examples", "internal", "plugin", "policy", "retry", "store"} {
		require.NoError(t, fs.WalkDir(os.DirFS(".."), dir, func(_ string, _ fs.DirEntry, err error) error { return err }))
	}
	bin := t.TempDir()
	args := []string{"build", "-o", bin, "-ldflags=-s -w"}
	for name := range routers {
		args = append(args, "./"+name)
	}
	out, err := exec.CommandContext(t.Context(), "go", append(args, "./payout")...).CombinedOutput()
	require.NoError(t, err, "%s", out)
	return bin
}

// heavyModules returns the routers, drivers, telemetry and spec readers in a program.
func heavyModules(t *testing.T, program string) (found []string) {
	heavy := []string{
		"labstack/echo", "go-chi", "gorilla", "gin-gonic/gin", "redis", "pgx", "mysql", "sqlite",
		"opentelemetry", "prometheus", "kin-openapi", "oapi-codegen/oapi-codegen",
	}
	info, err := buildinfo.ReadFile(program)
	require.NoError(t, err)
	require.NotEmpty(t, info.Deps)
	for _, module := range info.Deps {
		if slices.ContainsFunc(heavy, func(part string) bool { return strings.Contains(module.Path, part) }) {
			found = append(found, module.Path)
		}
	}
	return found
}

// A server is a running example.
type server struct {
	t   *testing.T
	cmd *exec.Cmd
	log *bufio.Reader
	url string
}

func start(t *testing.T, program, redisURL string) *server {
	cmd := exec.CommandContext(t.Context(), program, "-addr", "127.0.0.1:0")
	cmd.Env = append(os.Environ(), "REDIS_URL="+redisURL)
	stderr, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it

	s := &server{t: t, cmd: cmd, log: bufio.NewReader(stderr)}
	for s.url == "" {
		line, err := s.log.ReadString('\n')
		require.NoError(t, err, "it ended before it listened")
		line = strings.TrimSpace(line)
		t.Log(line)
		_, s.url, _ = strings.Cut(line, "listening on ")
	}
	return s
}

// stop requires a clean end, and returns what the server logged since it started to listen.
func (s *server) stop() string {
	require.NoError(s.t, s.cmd.Process.Signal(syscall.SIGTERM))
	log, err := io.ReadAll(s.log)
	require.NoError(s.t, err)
	require.NoError(s.t, s.cmd.Wait(), "%s", log)
	return string(log)
}

type answer struct {
	status   int
	body     string
	replayed bool
}

func (s *server) order(apiKey, key, item string) answer {
	req, err := http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.url+"/orders", strings.NewReader(`{"item": "`+item+`"}`))
	require.NoError(s.t, err)
	req.Header = http.Header{"X-Api-Key": {apiKey}, "Idempotency-Key": {key}, "Content-Type": {"application/json"}}
	resp, err := http.DefaultClient.Do(req)
	require.NoError(s.t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	require.NoError(s.t, err)
	return answer{resp.StatusCode, string(body), resp.Header.Get("Idempotent-Replay") == "true"}
}
