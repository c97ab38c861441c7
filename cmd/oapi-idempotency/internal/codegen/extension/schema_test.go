package extension

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/cmd/oapi-idempotency/internal/codegen/spec"
	"github.com/oapi-idempotency/oapi-idempotency/policy"
)

// samples are JSON values on both sides of every rule of every setting.
var samples = strings.Fields(`
	null true false {} [] "" "x" "a\u0020b" "X-Key" "é"
	-1 0 1 1.5 399 400 599 600 2147483647 2147483648 9007199254740991 9007199254740992
	"required" "optional" "unknown" "rerun" "raw" "semantic" "default" "repass" "aeses" "stripe" "ietf" "Stripe"
	"none" "webhook" "acp" "openbanking" 199 200 299 300 ["/a","/b"] ["/a","/a"] ["shortTTL"] ["otherKey","rerunSuccess"]
	"1ms" "0s" "0d" "-1h" "24" "7d" "1.5d" "1d12h" "1h1d" "1h30m" "1w" "2000µs"
	[199] [200] [599] [600] [5] [401.5] ["401"] ["5xx"] ["4XX"] ["1xx"] ["6xx"] ["40x"] [null] [[401]]
	["/"] ["/a/b"] ["/a~1b"] ["/a~"] ["a"] [""]
	{"body":null} {"body":{"a":"$code"}} {"body":1,"other":1} {"contentType":"a/b"}
	{"body":1,"contentType":"a/b+json;charset=utf-8"} {"body":1,"contentType":"json"} {"body":1,"contentType":"*/*"}
	"/key" "/a~" ["X-A"] ["X-A","X-A"] ["Host"] ["TE"] ["content-length"] ["a\u0020b"]
	{"A":"b"} {"A":true} {"A":1} {"A":1.5} {"A":null} {"A":""} {"A":"a\nb"} {"a\u0020b":"c"} {"Content-Type":"a/b"} {"connection":"close"}
	["X-*"] {"A":"b\u0020"} {"A":"$code"} {"A":9007199254740992}
	{"reused":{}} {"reused":null} {"other":{}} {"reused":{"other":1}}`)

// extensions returns each sample in each place where a value can stand.
func extensions() []string {
	places := []string{`%s`, `{"other":%s}`, `{"minKeyLength":%s}`, `{"uuid":%s}`}
	for _, name := range settingNames() {
		places = append(places, `{"`+name+`":%s}`)
	}
	var all []string
	failures := policy.Failures()
	for i, sample := range samples {
		for _, place := range places {
			all = append(all, fmt.Sprintf(place, sample))
		}
		for _, field := range errorFields { // all failures have the same, so they take turns
			all = append(all, fmt.Sprintf(`{"errors":{%q:{%q:%s}}}`, failures[i%len(failures)], field, sample))
		}
	}
	return all
}

func TestSchemaAndParserAgree(t *testing.T) {
	compiler := jsonschema.NewCompiler()
	source, err := jsonschema.UnmarshalJSON(strings.NewReader(Schema))
	require.NoError(t, err)
	require.NoError(t, compiler.AddResource("schema.json", source))
	schema, err := compiler.Compile("schema.json")
	require.NoError(t, err)

	agree := func(text string) {
		data, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
		require.NoError(t, err)
		problems := Resolve(load(t, "<<: "+text)).Problems
		// No schema can say that keyField names a property.
		problems = slices.DeleteFunc(problems, func(p spec.Problem) bool { return strings.Contains(p.Message, "has no request body") })
		assert.Equal(t, len(problems) == 0, schema.Validate(data) == nil, "the schema's verdict on %s, where the parser finds %v", text, problems)
	}
	for _, extension := range extensions() {
		agree(`{"x-idempotency":` + extension + `}`)
		agree(`{"paths":{"/a":{"post":{"x-idempotency":` + extension + `}}}}`)
	}
	for _, method := range []string{"get", "put", "post", "delete", "options", "head", "patch", "trace"} {
		agree(`{"paths":{"/a":{"` + method + `":{"x-idempotency":true}}}}`)
		agree(`{"paths":{"/a":{"` + method + `":{"x-idempotency":false}}}}`)
	}
}

func TestSchemaHasTheParsersNamesAndDefaults(t *testing.T) {
	type definition struct {
		Properties map[string]struct {
			Default    json.RawMessage
			Enum       []string
			Properties map[string]json.RawMessage
		}
	}
	var schema struct {
		Defs struct{ Root, Settings, Error definition } `json:"$defs"`
	}
	require.NoError(t, json.Unmarshal([]byte(Schema), &schema))
	described := schema.Defs.Settings.Properties
	assert.ElementsMatch(t, names(policy.Profiles()), described["profile"].Enum)
	assert.ElementsMatch(t, names(policy.Failures()), slices.Collect(maps.Keys(described["errors"].Properties)))
	assert.ElementsMatch(t, errorFields, slices.Collect(maps.Keys(schema.Defs.Error.Properties)))

	maps.Copy(described, schema.Defs.Root.Properties)
	assert.ElementsMatch(t, settingNames(), slices.Collect(maps.Keys(described)))
	for name, setting := range described {
		if setting.Default != nil {
			assert.Empty(t, changes(resolveOne(t, onePost(fmt.Sprintf("{%s: %s}", name, setting.Default), "true", ""))), name)
		}
	}
}
