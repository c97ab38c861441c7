package extension

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/oapi-idempotency/oapi-idempotency/cmd/oapi-idempotency/internal/codegen/spec"
	"github.com/oapi-idempotency/oapi-idempotency/policy"
)

// maxKeyDepth is how far into a body a key is looked for, as in /meta/request/key.
const maxKeyDepth = 3

var (
	// keyNames matches the names that APIs give their keys, once they are folded.
	keyNames = regexp.MustCompile(`idempoten(ce|cy|t)(key|token|id|code)?$|dedup(e|lication)?(key|id)$|(paypal|repeatability)requestid$|clientrequesttoken$`)
	// plainYAML matches text that needs no quotes anywhere in YAML.
	plainYAML = regexp.MustCompile(`^[A-Za-z/][\w/~.-]*$`)
)

// A keyLookalike is a parameter or a property that is named like a key.
type keyLookalike struct {
	kind, name string // such as header and X-Idempotency-Key
	setting    string // the one that would make it the key, or "" if none can
	at         spec.Pointer
}

func (like keyLookalike) String() string { return "the " + like.kind + " " + like.name }

func (like keyLookalike) isKeyOf(p *policy.Policy) bool {
	switch like.setting {
	case "header":
		return p.KeyInHeader() && strings.EqualFold(like.name, p.Header)
	case "keyQuery":
		return like.name == p.KeyQuery
	}
	return slices.Contains(p.KeyFields, like.name)
}

func (op *Operation) keyLookalikes() []keyLookalike {
	return append(op.parametersLikeKeys(), op.propertiesLikeKeys()...)
}

func (op *Operation) parametersLikeKeys() (found []keyLookalike) {
	for parameter, at := range op.AllParameters() {
		switch name := parameter.Name; {
		case !keyNames.MatchString(fold(name)) && !op.mayHaveMeant(parameter), parameter.In == openapi3.ParameterInPath:
		case parameter.Schema != nil && parameter.Schema.Value != nil && parameter.Schema.Value.Type.Is("boolean"):
		case parameter.In == openapi3.ParameterInHeader:
			found = append(found, keyLookalike{"header", name, "header", at})
		case parameter.In == openapi3.ParameterInQuery:
			found = append(found, keyLookalike{"query parameter", name, "keyQuery", at})
		default:
			found = append(found, keyLookalike{parameter.In, name, "", at})
		}
	}
	return found
}

// mayHaveMeant reports whether the key is not declared, but a parameter of nearly its name is.
func (op *Operation) mayHaveMeant(parameter *openapi3.Parameter) bool {
	if op.Policy == nil || op.key.at != nil {
		return false
	}
	return misspelt(cmp.Or(op.Policy.KeyQuery, op.Policy.Header), []string{parameter.Name}) != ""
}

func (op *Operation) propertiesLikeKeys() (found []keyLookalike) {
	search := propertySearch{seen: map[searched]bool{}}
	content := op.Body().Content
	for _, mediaType := range slices.Sorted(maps.Keys(content)) {
		if media := content[mediaType]; media != nil {
			search.within(media.Schema, "", 0)
		}
	}
	slices.Sort(search.pointers)
	for _, pointer := range slices.Compact(search.pointers) {
		like := keyLookalike{"property", pointer, "", op.At.To("requestBody")}
		if _, err := op.keyProperty(pointer); err == nil {
			like.setting = "keyField"
		}
		found = append(found, like)
	}
	return found
}

// A propertySearch collects pointers to the strings of a body that are named like keys.
type propertySearch struct {
	seen     map[searched]bool
	pointers []string
}

func (s *propertySearch) within(ref *openapi3.SchemaRef, at jsontext.Pointer, depth int) {
	if ref == nil || ref.Value == nil || depth == maxKeyDepth || s.seen[searched{ref.Value, depth}] {
		return
	}
	schema := ref.Value
	s.seen[searched{schema, depth}] = true
	for _, part := range slices.Concat(schema.AllOf, schema.OneOf, schema.AnyOf) {
		s.within(part, at, depth)
	}
	for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
		property := schema.Properties[name]
		if keyNames.MatchString(fold(name)) && fieldRules(property, nil).isString && !property.Value.ReadOnly {
			s.pointers = append(s.pointers, string(at.AppendToken(name)))
		}
		s.within(property, at.AppendToken(name), depth+1)
	}
}

func yamlText(text string) string {
	if plainYAML.MatchString(text) {
		return text
	}
	return strconv.Quote(text)
}
