package envelope

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/oapi-idempotency/oapi-idempotency/cmd/oapi-idempotency/internal/codegen/spec"
	"github.com/oapi-idempotency/oapi-idempotency/policy"
)

// headerFaults returns how an error's fixed headers differ from a response's
// schemas for them. The response may be nil.
func (v validator) headerFaults(response *openapi3.Response, headers map[string]string) (faults []fault) {
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		for _, f := range v.valueFaults(spec.ResponseHeader(response, name), headers[name]) {
			faults = append(faults, fault{path: []string{"the header " + name}, text: f.text})
		}
	}
	return faults
}

// valueFaults reads a header's text as a string, a number or a boolean. It accepts
// any text for a list or an object, whose form depends on the header's style.
func (v validator) valueFaults(header *openapi3.Header, text string) []fault {
	schema := cmp.Or(header, &openapi3.Header{}).Schema
	if schema == nil || schema.Value.Type.Is("array") || schema.Value.Type.Is("object") {
		return nil
	}
	var decoded any
	faults := v.faults(schema.Value, text)
	if len(faults) > 0 && !schema.Value.Type.Is("string") && json.Unmarshal([]byte(text), &decoded) == nil {
		return v.faults(schema.Value, decoded)
	}
	return faults
}

// fittingHeaders returns the headers without those that do not fit, as only the team
// knows what they should say.
func (v validator) fittingHeaders(response *openapi3.Response, headers map[string]string) map[string]string {
	fitting := maps.Clone(headers)
	maps.DeleteFunc(fitting, func(name, text string) bool { return len(v.valueFaults(spec.ResponseHeader(response, name), text)) > 0 })
	return fitting
}

// unsentHeaders returns the headers that a response requires, and that the plugin
// does not send with a failure.
func unsentHeaders(response *openapi3.Response, p *policy.Policy, f policy.Failure) (unsent []string) {
	sent := append(slices.Collect(maps.Keys(p.ErrorHeaders[f])), "Content-Type", "Content-Length", "Date", p.RequestIDHeader)
	if f == policy.InFlight || f == policy.Unavailable {
		sent = append(sent, "Retry-After")
	}
	if p.EchoKey && f != policy.Missing && f != policy.Invalid {
		sent = append(sent, p.Header)
	}
	for _, name := range slices.Sorted(maps.Keys(response.Headers)) {
		header := response.Headers[name].Value
		if header != nil && header.Required && !slices.ContainsFunc(sent, func(s string) bool { return strings.EqualFold(s, name) }) {
			unsent = append(unsent, name)
		}
	}
	return unsent
}
