package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// compile is vet under the slow tag. That analyses every dependency too.
var compile = "build"

// TestApplication generates the code of testdata/app, a module that uses this one,
// and runs its tests.
func TestApplication(t *testing.T) {
	t.Parallel()
	root, err := filepath.Abs(repositoryDir)
	require.NoError(t, err)
	app := copyOf(t, "testdata/app")
	app.env = []string{"PATH=" + filepath.Dir(built(t, ours)) + string(os.PathListSeparator) + os.Getenv("PATH")}
	app.write("go.mod", read(t, root, "go.mod"))
	app.write("go.sum", read(t, root, "go.sum"))
	app.run("go", "mod", "edit", "-module=app", "-require="+module+"@v0.0.0", "-replace="+module+"="+root)

	app.run("go", "generate", "generate.go")
	app.write("piped/api.go", app.run(built(t, ours), "-package=piped", "specs/profiles.yaml"))
	app.write("piped/gorilla/api.go", app.run(built(t, ours), "-package=piped", "-generate=types,gorilla", "specs/paths.yaml"))
	app.run("go", compile, "./...")
	results := app.run("go", "test", "-vet=off", "-v", ".", "./routers")
	assert.Contains(t, results, "--- PASS: TestEachFormOfServerGivesEachOperationItsProfile/strict")
	assert.Contains(t, results, "--- PASS: TestTheOrderOfMiddleware/gin/group")

	goroot := strings.TrimSpace(app.run("go", "env", "GOROOT"))
	assert.Empty(t, app.run(filepath.Join(goroot, "bin", "gofmt"), "-l", "."), "files that gofmt would change")

	clientImports := app.run("go", "list", "-deps", "./client")
	assert.Contains(t, clientImports, module+"/retry")
	for _, unwanted := range []string{"labstack/echo", module + "/plugin", module + "/store"} {
		assert.NotContains(t, clientImports, unwanted)
	}

	app.write("forgotten/calls.go", `package forgotten
		import ("app/plain"; "app/routers/onchi")
		var _, _ = plain.RegisterHandlers, onchi.HandlerFromMux`)
	out, _ := app.command("go", "build", "./forgotten").CombinedOutput()
	assert.Contains(t, string(out), "undefined: plain.RegisterHandlers")
	assert.Contains(t, string(out), "undefined: onchi.HandlerFromMux")
}
