package publish

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/oapi-idempotency/oapi-idempotency/cmd/oapi-idempotency/internal/codegen/extension"
	"github.com/oapi-idempotency/oapi-idempotency/cmd/oapi-idempotency/internal/codegen/spec"
	"github.com/oapi-idempotency/oapi-idempotency/policy"
)

func declareKey(op *extension.Operation) {
	if len(op.Policy.KeyFields) > 0 {
		declareKeyFields(op)
	} else {
		declareKeyParameter(op)
	}
}

// declareKeyParameter adds the key's parameter. It overrides a declared one that does
// not say all that the plugin asks of a key, and does with it.
func declareKeyParameter(op *extension.Operation) {
	p, fresh := op.Policy, op.NewKeyParameter()
	declared, _ := op.Parameter(fresh)
	key := *cmp.Or(declared, fresh.WithDescription(promise(p)).WithSchema(openapi3.NewStringSchema()))
	key.Required = key.Required || p.Required
	key.Description = withText(key.Description, retryTerms(p))
	key.Schema = limited(key.Schema, p)
	if declared != nil && key.Required == declared.Required && key.Description == declared.Description && key.Schema == declared.Schema {
		return
	}
	if i := slices.IndexFunc(op.Parameters, func(ref *openapi3.ParameterRef) bool { return ref.Value == declared }); i >= 0 {
		op.Parameters[i] = &openapi3.ParameterRef{Value: &key}
	} else {
		op.AddParameter(&key)
	}
}

// limited returns a key's schema with the length that the plugin allows.
func limited(ref *openapi3.SchemaRef, p *policy.Policy) *openapi3.SchemaRef {
	says := func(s *openapi3.Schema) bool { return s.MaxLength != nil && *s.MaxLength <= uint64(p.MaxKeyLength) }
	if ref == nil || p.UUID || p.MaxKeyLength == policy.NoKeyLimit || ref.Value.Type.Is("integer") || slices.ContainsFunc(spec.AllOf(ref), says) {
		return ref
	}
	schema := *ref.Value
	return schema.WithMaxLength(int64(p.MaxKeyLength)).NewRef()
}

// declareKeyFields describes the key on a copy of the request body, since the body
// and its schemas may be shared with operations that are not protected.
func declareKeyFields(op *extension.Operation) {
	p, body := op.Policy, *op.RequestBody.Value
	text := fmt.Sprintf("`%s` is the idempotency key", strings.Join(p.KeyFields, "` with `"))
	if p.Required {
		text += ", and is required"
	}
	if p.MaxKeyLength != policy.NoKeyLimit {
		text += fmt.Sprintf(" (a value has at most %d characters)", p.MaxKeyLength)
	}
	body.Description = withText(withText(body.Description, text+". "+promise(p)), retryTerms(p))
	if p.Required && !op.DeclaresRequiredKey() {
		body.Content = maps.Clone(body.Content)
		for mediaType, media := range body.Content {
			body.Content[mediaType] = requiring(*media, p.KeyFields)
		}
	}
	op.RequestBody = &openapi3.RequestBodyRef{Value: &body}
}

// requiring makes properties of a plain object required. It leaves other schemas
// to the description: oapi-codegen would merge them into a different Go type.
func requiring(media openapi3.MediaType, fields []string) *openapi3.MediaType {
	schema, added := media.Schema.Value, &openapi3.Schema{}
	for _, field := range fields {
		name := jsontext.Pointer(field).LastToken()
		if jsontext.Pointer(field).Parent() == "" && schema.Properties[name] != nil && !slices.Contains(schema.Required, name) {
			added.Required = append(added.Required, name)
		}
	}
	if len(added.Required) > 0 && len(schema.AllOf)+len(schema.OneOf)+len(schema.AnyOf) == 0 {
		media.Schema = (&openapi3.Schema{AllOf: openapi3.SchemaRefs{media.Schema, added.NewRef()}}).NewRef()
	}
	return &media
}

func promise(p *policy.Policy) string {
	gets := "the first response again"
	if p.ReplayCurrentState {
		gets = "the present state of what the first has made"
	}
	return fmt.Sprintf("A value that is unique to this request, and the same in each retry. For %s, "+
		"the same request with the same key gets %s instead of being carried out twice.", extension.FormatDuration(p.TTL), gets)
}

// retryTerms says what a caller should know of the settings that no schema can express.
func retryTerms(p *policy.Policy) string {
	var terms []string
	say := func(holds bool, format string, args ...any) {
		if holds {
			terms = append(terms, fmt.Sprintf(format, args...))
		}
	}
	statuses := func(set policy.Statuses) string { return strings.Join(extension.StatusNames(set), ", ") }
	inDoubt := slices.DeleteFunc(slices.Clone(p.InDoubt), p.Release.Contains)

	say(p.PerPath, "Each path has keys of its own.")
	say(p.NoFingerprint, "Requests with one key, method and path count as the same, whatever else differs.")
	say(len(p.CompareHeaders) > 0, "A retry must also have the same `%s`.", strings.Join(p.CompareHeaders, "` and `"))
	say(p.NumbersByValue && !p.RawFingerprint, "JSON numbers are compared by value, so `1` and `1.0` are the same.")
	say(p.Wait > 0, "While the first request runs, a retry waits up to %s for its response.", extension.FormatDuration(p.Wait))
	say(p.ReplayStatus != 0, "The retry of a success has the status %d.", p.ReplayStatus)
	say(len(p.Release) > 0, "A retry may be carried out anew after these statuses: %s.", statuses(p.Release))
	say(len(inDoubt) > 0 && p.Rerun, "A retry may finish what was begun after these statuses: %s.", statuses(inDoubt))
	say(len(inDoubt) > 0 && !p.Rerun, "The outcome is unknown, and a retry may get the error `%s`, after these statuses: %s.", p.Errors[policy.Unknown].Code, statuses(inDoubt))
	say(p.ReleaseRejected, "A request that fails validation does not use up its key.")
	return strings.Join(terms, " ")
}

// withText adds a paragraph to a description, unless it is there already.
func withText(description, text string) string {
	if strings.Contains(description, text) {
		return description
	}
	return strings.TrimSpace(strings.TrimSpace(description) + "\n\n" + text)
}
