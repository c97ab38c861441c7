//go:build slow

package main

import (
	"bufio"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/internal/testkit/redistest"
)

func init() { compile = "vet" }

// TestInstall gets this module as a new user does, from git, and goes on to a replay.
func TestInstall(t *testing.T) {
	t.Parallel()
	env, commit := publishWorkingTree(t)
	tool := module + "/cmd/oapi-idempotency@" + commit
	user := copyOf(t, "testdata/newcomer")
	user.env = env
	user.run("go", "mod", "init", "newcomer")
	user.run("go", "get", "-tool", tool)
	for _, config := range []string{"server.yaml", "caller.yaml"} {
		user.run("go", "tool", ours, "-config", config, "api/openapi.yaml")
	}
	user.run("go", "mod", "tidy")
	user.run("go", "tool", ours, "-check", "-config", "server.yaml", "api/openapi.yaml")
	buildAndCall(t, user)

	// This refuses a go.mod with replacements, and need not compile the same code again.
	user.run("go", "install", "-n", tool)
}

// publishWorkingTree commits the checkout's files to a new repository, and returns
// the variables that make the go command take that for the module's own.
func publishWorkingTree(t *testing.T) (env []string, commit string) {
	checkout, origin := shell{t: t, dir: repositoryDir}, shell{t: t, dir: t.TempDir()}
	for name := range strings.SplitSeq(checkout.run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"), "\x00") {
		if text, err := os.ReadFile(filepath.Join(repositoryDir, name)); name != "" && !errors.Is(err, fs.ErrNotExist) {
			require.NoError(t, err)
			origin.write(name, string(text))
		}
	}
	config := shell{t: t, dir: t.TempDir()}
	config.write("gitconfig", "[user]\nname = test\nemail = test@example.com\n"+
		"[url \"file://"+filepath.ToSlash(origin.dir)+"\"]\ninsteadOf = https://"+module+"\n")
	origin.env = []string{"GIT_CONFIG_GLOBAL=" + filepath.Join(config.dir, "gitconfig")}
	origin.run("git", "init")
	origin.run("git", "add", ".")
	origin.run("git", "commit", "-m", "Publish")

	// A module cache of its own keeps this commit out of the developer's, from which
	// the dependencies are still taken first.
	settings := strings.Fields(checkout.run("go", "env", "GOMODCACHE", "GOPROXY"))
	return append(origin.env,
		"GOPRIVATE="+module,
		"GOMODCACHE="+t.TempDir(),
		"GOPROXY=file://"+filepath.ToSlash(settings[0])+"/cache/download,"+settings[1],
		"GOFLAGS=-modcacherw -buildvcs=false", // go tool ignores the compiler's flags, so any would cost a second build
		"GOGC=400",
	), strings.TrimSpace(origin.run("git", "rev-parse", "HEAD"))
}

func buildAndCall(t *testing.T, user shell) {
	user.run("go", "build", "-o", "bin/", "./server", "./caller")
	server, caller := filepath.Join(user.dir, "bin", "server"), filepath.Join(user.dir, "bin", "caller")

	url := listen(t, user, server, redistest.Start(t).Addr)
	assert.Equal(t, "201 order 1, replay=", user.run(caller, url, "a"))
	assert.Equal(t, "201 order 1, replay=true", user.run(caller, url, "a"))
	assert.Equal(t, "201 order 2, replay=", user.run(caller, url, "b"))

	inServer, inCaller := user.run("go", "version", "-m", server), user.run("go", "version", "-m", caller)
	assert.Contains(t, inServer, "labstack/echo")
	assert.NotContains(t, inCaller, "labstack/echo")
	assert.NotContains(t, inCaller, "go-redis")
	for _, unwanted := range []string{"oapi-codegen/oapi-codegen", "kin-openapi", "sqlite", "opentelemetry"} {
		assert.NotContains(t, inServer+inCaller, unwanted)
	}
}

// listen starts a server for the rest of the test, and returns the URL it prints.
func listen(t *testing.T, user shell, program string, args ...string) string {
	cmd := user.command(program, args...)
	cmd.Stderr = t.Output()
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it
	url, err := bufio.NewReader(out).ReadString('\n')
	require.NoError(t, err)
	return strings.TrimSpace(url)
}
