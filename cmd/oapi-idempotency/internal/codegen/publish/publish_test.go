package publish

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/oapi-codegen/oapi-codegen/v2/pkg/codegen"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"

	"github.com/oapi-idempotency/oapi-idempotency/cmd/oapi-idempotency/internal/codegen/envelope"
	"github.com/oapi-idempotency/oapi-idempotency/cmd/oapi-idempotency/internal/codegen/extension"
	"github.com/oapi-idempotency/oapi-idempotency/cmd/oapi-idempotency/internal/codegen/spec"
)

// A published is a spec's published form, loaded from a directory of its own.
type published struct {
	*spec.Document
	text string
}

func resolve(t *testing.T, path string, cfg *codegen.Configuration) (*spec.Document, []*extension.Operation) {
	t.Helper()
	doc, err := spec.Load(path, cfg)
	require.NoError(t, err)
	resolved := extension.Resolve(doc.T)
	require.Empty(t, resolved.Problems)
	require.Empty(t, resolved.Needs)
	return doc, slices.DeleteFunc(resolved.All(), func(op *extension.Operation) bool { return !public(op.Operation.Operation) })
}

func public(op *openapi3.Operation) bool { return !slices.Contains(op.Tags, "internal") }

// publish publishes a spec of testdata under the name output, and checks all that
// must hold for any spec.
func publish(t *testing.T, name, overlay, output string) published {
	t.Helper()
	source, cfg := filepath.Join("testdata", name), &codegen.Configuration{}
	cfg.OutputOptions.Overlay.Path = overlay
	_, want := resolve(t, source, cfg)
	original, _ := resolve(t, source, cfg)
	text, err := Spec(original, output, public)
	require.NoError(t, err)

	path := filepath.Join(t.TempDir(), output)
	require.NoError(t, os.WriteFile(path, text, 0o644))
	cfg.OutputOptions.Overlay.Path = ""
	doc, got := resolve(t, path, cfg)
	require.NoError(t, doc.Validate(t.Context(), openapi3.AllowExtraSiblingFields("unknown", "pathItems")))

	require.Len(t, got, len(want))
	for i, op := range got {
		assert.Equal(t, want[i].Policy, op.Policy, op)
		if op.Policy != nil {
			assertDeclared(t, doc, op)
		}
	}
	second, _ := resolve(t, path, cfg)
	again, err := Spec(second, output, public)
	require.NoError(t, err)
	assert.Equal(t, string(text), string(again), "publishing it again changes nothing")
	return published{doc, string(text)}
}

func assertDeclared(t *testing.T, doc *spec.Document, op *extension.Operation) {
	t.Helper()
	key, _ := op.Parameter(op.NewKeyParameter())
	if len(op.Policy.KeyFields) > 0 {
		assert.Nil(t, key, op)
		assert.Contains(t, op.RequestBody.Value.Description, op.Policy.KeyFields[0])
	} else if assert.NotNil(t, key, op) {
		assert.Equal(t, op.Policy.Required, key.Required, op)
	}
	for _, f := range op.Failures() {
		assert.NotNil(t, op.Responses.Value(strconv.Itoa(op.Policy.Errors[f].Status)), "%s of %s", f, op)
	}
	assert.Empty(t, envelope.NewChecker(doc.T).Needs(op))
	assert.Empty(t, envelope.Undeclared(op))
}

func (p published) post(path string) *openapi3.Operation { return p.Paths.Value(path).Post }

func TestDeclarations(t *testing.T) {
	for _, output := range []string{"public.yaml", "public.json"} {
		p := publish(t, "declarations.yaml", "", output)

		covered := p.post("/covered").Responses.Status(409).Value
		assert.Equal(t, "#/components/schemas/IdempotencyError413", covered.Content["application/json"].Schema.Ref, "the handler's own 409 still fits")
		assert.Contains(t, covered.Content, "text/plain")
		assert.Contains(t, *covered.Description, "idempotency_in_flight")
		assert.Contains(t, covered.Headers, "Retry-After")
		assert.NotContains(t, p.post("/covered").Responses.Default().Value.Headers, "Retry-After")
		assert.NotContains(t, p.Components.Responses, "IdempotencyError413", "a schema has that name")

		stripe := p.post("/stripe").Responses
		assert.Subset(t, stripe.Status(500).Value.Headers, []string{"Idempotent-Replayed", "Original-Request", "Idempotency-Key"})
		assert.NotContains(t, stripe.Status(429).Value.Headers, "Idempotent-Replayed", "it is never stored")

		assert.Len(t, p.post("/stricter").Parameters, 1)
		assert.Contains(t, p.post("/stricter").Parameters[0].Value.Description, "Ours\n")
		assert.False(t, p.Components.Parameters["Key"].Value.Required)
		assert.Contains(t, p.post("/described").Responses.Status(201).Value.Headers, "Again")
		assert.Contains(t, p.Webhooks["paid"].Post.Parameters[0].Value.Description, "whatever else differs")
	}
}

func TestOnlyARealLimitOnKeysIsPublished(t *testing.T) {
	p := publish(t, "contracts.yaml", "", "public.yaml")
	assert.Nil(t, p.post("/repass").Parameters[0].Value.Schema.Value.MaxLength)
	assert.EqualValues(t, 64, *p.post("/limited").Parameters[0].Value.Schema.Value.MaxLength)
}

func TestTheTermsOfARetryArePublished(t *testing.T) {
	p := publish(t, "contracts.yaml", "", "public.yaml")
	terms := p.post("/terms")
	for _, text := range []string{"Ours\n", "the same `Account`", "by value", "up to 5s", "fails validation"} {
		assert.Contains(t, terms.Parameters[0].Value.Description, text)
	}
	assert.Equal(t, "Ours", p.Components.Parameters["Key"].Value.Description)
	assert.Contains(t, terms.Responses.Status(409).Value.Headers, "Stripe-Should-Retry")
	assert.Contains(t, *terms.Responses.Status(503).Value.Description, "`Stripe-Should-Retry: true`")
	assert.NotContains(t, terms.Responses.Status(413).Value.Headers, "Stripe-Should-Retry")
}

func TestAKeyInTheBodyIsPublishedForItsOperationAlone(t *testing.T) {
	p := publish(t, "contracts.yaml", "", "public.yaml")
	keyless := func(path string) error {
		return p.post(path).RequestBody.Value.Content["application/json"].Schema.Value.VisitJSON(map[string]any{})
	}
	assert.ErrorContains(t, keyless("/field"), `"key" is missing`)
	assert.NoError(t, keyless("/bare"))
	assert.Empty(t, p.post("/bare").RequestBody.Value.Description)
	assert.Contains(t, p.post("/nested").RequestBody.Value.Description, "`/meta/key` is the idempotency key, and is required")
}

func TestWhatIsNotGeneratedIsNotPublished(t *testing.T) {
	p := publish(t, "filtered.yaml", "", "public.yaml")
	assert.NotContains(t, strings.ToLower(p.text), "internal")
	assert.ElementsMatch(t, []string{"Order", "Unused", "Money"}, slices.Collect(maps.Keys(p.Components.Schemas)))
	assert.Len(t, p.Tags, 2)
	assert.Len(t, p.Webhooks, 1)
}

func TestWhatTheTeamWroteIsKept(t *testing.T) {
	p := publish(t, "written.yaml", "", "public.yaml")
	for _, text := range []string{
		"# First.\n", "# Last.\n", "title: Kept # beside\n", "unknown: field\n", "deprecated: false\n", "x-a: &a [1]\nx-b: *a\n",
		"x-values: [12345678901234567890123, 1.10, 0x1F, 2024-01-01, \"007\", ~, yes, é]\n", "x-merged:\n  <<: {a: 1}\n",
	} {
		assert.Contains(t, p.text, text)
	}
	assert.Less(t, strings.Index(p.text, "/marked"), strings.Index(p.text, "/alias"))
	for _, path := range []string{"/alias", "/merged", "/other-alias"} {
		assert.Empty(t, p.post(path).Parameters, "%s shares YAML with a marked operation", path)
		assert.Equal(t, 1, p.post(path).Responses.Len(), path)
		assert.Empty(t, p.post(path).Responses.Status(201).Value.Headers, path)
	}

	var asJSON struct {
		Values json.RawMessage `json:"x-values"`
		Merged map[string]int  `json:"x-merged"`
	}
	require.NoError(t, json.Unmarshal([]byte(publish(t, "written.yaml", "", "public.JSON").text), &asJSON))
	assert.Equal(t, `[12345678901234567890123,1.10,31,"2024-01-01","007",null,"yes","é"]`, strings.Join(strings.Fields(string(asJSON.Values)), ""))
	assert.Equal(t, map[string]int{"a": 1}, asJSON.Merged)
}

func TestOverlayIsApplied(t *testing.T) {
	p := publish(t, "written.yaml", "testdata/overlay.yaml", "public.yaml")
	assert.Nil(t, p.Paths.Value("/marked"))
	assert.NotEmpty(t, p.post("/merged").Parameters)
	assert.Contains(t, p.text, "title: Changed # beside\n")
	assert.Contains(t, p.text, "tags:\n  - name: second # stays\n")
}

func TestOtherFilesAreBundled(t *testing.T) {
	p := publish(t, "split.yaml", "", "public.yaml")
	assert.NotContains(t, p.text, "parts/")
	assert.Equal(t, "#/paths/~1here", p.Paths.Value("/alias").Ref)
}

func TestJSONBecomesOrdinaryYAML(t *testing.T) {
	p := publish(t, "source.json", "", "public.yaml")
	assert.Contains(t, p.text, "info:\n  version: \"1\"\n  title: \"true\"\n")
}

func TestJSONThatIsNotYAML(t *testing.T) {
	assert.Equal(t, "second", publish(t, "repeated-key.json", "", "public.yaml").Info.Title)
}

func TestPatchKeepsScalarsApart(t *testing.T) {
	want := []byte(`["1",1,1e+21,"null",null,true,"true","<<","a\nb ","",{"200":[],"<<":{}}]`)

	asJSON, err := encodeJSON(patch(nil, nil, want))
	require.NoError(t, err)
	assert.JSONEq(t, string(want), string(asJSON))

	asYAML, err := encodeYAML(patch(nil, nil, want))
	require.NoError(t, err)
	var read any
	require.NoError(t, yaml.Unmarshal(asYAML, &read))
	got, err := json.Marshal(read)
	require.NoError(t, err)
	assert.JSONEq(t, string(want), string(got))
}
