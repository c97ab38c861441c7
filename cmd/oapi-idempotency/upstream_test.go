package main

import (
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// contents returns every file in the shell's directory.
func (s shell) contents() map[string]string {
	files := map[string]string{}
	require.NoError(s.t, fs.WalkDir(os.DirFS(s.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name] = read(s.t, s.dir, name)
		}
		return err
	}))
	return files
}

func TestUnmarkedOutputIsUpstreams(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{
		"",
		"-package api -o out/api.go",
		"-generate types,chi-server,strict-server,skip-prune",
		"-generate client,skip-fmt",
		"-include-tags pets -response-type-suffix Reply",
		"-exclude-tags pets -exclude-schemas Owner",
		"-include-operation-ids add-pet",
		"-exclude-operation-ids add-pet,listOwners",
		"-templates templates -generate types",
		"-import-mapping pets.yaml:example.com/pets",
		"-config current.yaml",
		"-config current.yaml -package other -o ignored.go -generate types",
		"-config current.yaml -exclude-tags owners",
		"-config current.yaml -output-config",
		"-config old.yaml",
		"-config old.yaml -package ignored -old-config-style",
		"-config old.yaml -output-config",
		"-config either.yaml -generate types",
		"-config either.yaml -include-tags owners",
	} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			args := append(strings.Fields(flags), "pets.yaml")
			want, got := copyOf(t, "testdata/unmarked"), copyOf(t, "testdata/unmarked")
			assert.Equal(t, want.run(built(t, theirs), args...), got.run(built(t, ours), args...))
			assert.Equal(t, want.contents(), got.contents())
		})
	}
}

func TestMarkingOnlyRenamesRegistration(t *testing.T) {
	t.Parallel()
	register := strings.NewReplacer(
		"RegisterHandlersOptions", "RegisterHandlersOptions", // a type, which keeps its name
		"RegisterHandlers", "RegisterUnprotectedHandlers",
	)
	var pairs []string
	for _, name := range []string{"Handler", "HandlerFromMux", "HandlerFromMuxWithBaseURL", "HandlerWithOptions"} {
		for _, use := range []string{"// %s creates http", "func %s(", "return %s("} {
			pairs = append(pairs, fmt.Sprintf(use, name), fmt.Sprintf(use, "Unprotected"+name))
		}
	}
	handler := strings.NewReplacer(pairs...)
	for server, rename := range map[string]*strings.Replacer{
		"echo": register, "echo5": register, "gin": register, "std-http": handler, "chi": handler, "gorilla": handler,
	} {
		want, got := copyOf(t, "testdata/app"), copyOf(t, "testdata/app")
		args := []string{"-package=api", "-o=api.go", "-generate", "types,client,spec,strict-server," + server, "-exclude-tags", "suffix", "specs/paths.yaml"}
		want.run(built(t, theirs), args...)
		got.run(built(t, ours), args...)
		assert.Equal(t, rename.Replace(read(t, want.dir, "api.go")), read(t, got.dir, "api.go"), server)
	}
}

func TestOutputIsTheSameOnEveryRun(t *testing.T) {
	t.Parallel()
	generate := func() map[string]string {
		app := copyOf(t, "testdata/app")
		app.run(built(t, ours), "-config", "config/routes.yaml", "specs/routes.yaml")
		app.run(built(t, ours), "-config", "config/vendors.yaml", "specs/vendors.yaml")
		app.write("explained", app.run(built(t, ours), "explain", "specs/profiles.yaml"))
		return app.contents()
	}
	first := generate()
	for range 2 {
		assert.Equal(t, first, generate())
	}
}
