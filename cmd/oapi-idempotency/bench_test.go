//go:build unix

package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"
)

var (
	benchSpec     = flag.String("spec", "", "the one-file spec for BenchmarkGenerate (default: one that it builds)")
	benchDefaults = flag.String("defaults", "{}", "the YAML of that spec's x-idempotency at the root")
)

// BenchmarkGenerate runs both commands in turn on a spec with every POST marked,
// and on ten copies of it in one file. It reports the medians of the ratios, ours
// to oapi-codegen's, of wall time, processor time and peak resident memory.
func BenchmarkGenerate(b *testing.B) {
	const config = "package: api\noutput: api.go\n" +
		"generate: {models: true, client: true, echo-server: true, embedded-spec: true}\n"
	for _, copies := range []int{1, 10} {
		for _, c := range []struct{ name, extra string }{{"code", ""}, {"spec-output", "idempotency: {spec-output: public.yaml}"}} {
			b.Run(fmt.Sprintf("copies=%d/%s", copies, c.name), func(b *testing.B) {
				s := shell{t: b, dir: b.TempDir()}
				s.write("openapi.yaml", multiply(b, markedSpec(b), copies))
				s.write(theirs+".yaml", config)
				s.write(ours+".yaml", config+c.extra)
				compare(b, s)
			})
		}
	}
}

func compare(b *testing.B, s shell) {
	ratios := map[string][]float64{}
	for b.Loop() {
		base := measure(b, s, theirs)
		for name, cost := range measure(b, s, ours) {
			ratios[name] = append(ratios[name], cost/base[name])
		}
	}
	require.Contains(b, read(b, s.dir, "api.idempotency.go"), "Policy: policy1")
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(len(read(b, s.dir, "openapi.yaml")))/1e6, "spec-MB")
	for name, values := range ratios {
		b.ReportMetric(median(values), name+"-ratio")
	}
}

// measure starts the command from a fresh process. Linux counts the parent's peak
// memory as the child's, and this one has held the whole spec.
func measure(b *testing.B, s shell, name string) (costs map[string]float64) {
	self, err := os.Executable()
	require.NoError(b, err)
	s.env = []string{measuring + "=" + built(b, name)}
	require.NoError(b, json.Unmarshal([]byte(s.run(self, "-config", name+".yaml", "openapi.yaml")), &costs))
	return costs
}

// measuring names a program. If it is set, the test binary only runs that with its
// own arguments, and prints the costs.
const measuring = "OAPI_IDEMPOTENCY_MEASURE"

func init() {
	program := os.Getenv(measuring)
	if program == "" {
		return
	}
	cmd, start := exec.Command(program, os.Args[1:]...), time.Now()
	if out, err := cmd.CombinedOutput(); err != nil {
		log.Fatalf("%v: %s", err, out)
	}
	_ = json.NewEncoder(os.Stdout).Encode(map[string]float64{
		"wall":   time.Since(start).Seconds(),
		"cpu":    (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds(),
		"memory": float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss),
	})
	os.Exit(0)
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func markedSpec(b *testing.B) *openapi3.T {
	text := madeUpSpec()
	if *benchSpec != "" {
		text = read(b, *benchSpec)
	}
	var doc openapi3.T
	require.NoError(b, yaml.Unmarshal([]byte(text), &doc))
	var defaults any
	require.NoError(b, yaml.Unmarshal([]byte(*benchDefaults), &defaults))
	doc.Extensions = map[string]any{"x-idempotency": defaults}
	for _, item := range doc.Paths.Map() {
		if item.Post != nil {
			item.Post.Extensions = map[string]any{"x-idempotency": true}
		}
	}
	return &doc
}

// madeUpSpec has 100 operations, each with a schema of 30 documented fields.
func madeUpSpec() string {
	var paths, schemas strings.Builder
	for i := range 100 {
		body := fmt.Sprintf(`{description: A thing, content: {application/json: {schema: {$ref: "#/components/schemas/Thing%d"}}}}`, i)
		fmt.Fprintf(&paths, `/things%d: {post: {requestBody: %s, responses: {"201": %[2]s, default: {$ref: "#/components/responses/Failed"}}}},`, i, body)
		fmt.Fprintf(&schemas, "Thing%d: {type: object, properties: {", i)
		for j := range 30 {
			fmt.Fprintf(&schemas, "field%d: {type: string, description: %s},", j, strings.Repeat("Some words. ", 12))
		}
		schemas.WriteString("}},")
	}
	return fmt.Sprintf(`{openapi: 3.1.0, info: {title: Things, version: "1"}, paths: {%s}, components: {schemas: {%s},
 responses: {Failed: {description: Failed, content: {application/json: {schema: {type: object, required: [error]}}}}}}}`, &paths, &schemas)
}

// renamed matches the start of each name that a copy must have to itself.
var renamed = regexp.MustCompile(`#/components/(schemas|responses|parameters|requestBodies)/|"operationId":"`)

// multiply returns YAML with that many copies of doc's paths, and of the
// components that become Go types.
func multiply(b *testing.B, doc *openapi3.T, copies int) string {
	text, err := doc.MarshalJSON()
	require.NoError(b, err)
	var all openapi3.T
	require.NoError(b, all.UnmarshalJSON(text))
	for i := 1; i < copies; i++ {
		prefix := fmt.Sprint("Copy", i)
		var next openapi3.T
		require.NoError(b, next.UnmarshalJSON(renamed.ReplaceAll(text, []byte("${0}"+prefix))))
		for path, item := range next.Paths.Map() {
			all.Paths.Set("/"+prefix+path, item)
		}
		into, from := all.Components, next.Components
		addAll(into.Schemas, from.Schemas, prefix)
		addAll(into.Responses, from.Responses, prefix)
		addAll(into.Parameters, from.Parameters, prefix)
		addAll(into.RequestBodies, from.RequestBodies, prefix)
	}
	text, err = yaml.Dump(&all, yaml.WithIndent(2))
	require.NoError(b, err)
	return string(text)
}

func addAll[M ~map[string]V, V any](into, from M, prefix string) {
	for name, value := range from {
		into[prefix+name] = value
	}
}
