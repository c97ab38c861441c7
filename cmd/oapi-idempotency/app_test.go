package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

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
	app.run("go", "vet", "./...")
	assert.Contains(t, app.run("go", "test", "-v", "."), "--- PASS: TestProfiles/strict/ietf")

	goroot := strings.TrimSpace(app.run("go", "env", "GOROOT"))
	assert.Empty(t, app.run(filepath.Join(goroot, "bin", "gofmt"), "-l", "."), "files that gofmt would change")

	clientImports := app.run("go", "list", "-deps", "./client")
	assert.Contains(t, clientImports, module+"/retry")
	for _, unwanted := range []string{"labstack/echo", module + "/plugin", module + "/store"} {
		assert.NotContains(t, clientImports, unwanted)
	}

	app.write("forgotten/main.go", "package main\n\nimport \"app/plain\"\n\nfunc main() { plain.RegisterHandlers(nil, nil) }\n")
	out, _ := app.command("go", "vet", "./forgotten").CombinedOutput()
	assert.Contains(t, string(out), "undefined: plain.RegisterHandlers")
}
