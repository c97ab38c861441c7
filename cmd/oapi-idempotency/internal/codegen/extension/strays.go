package extension

import (
	"maps"
	"slices"
	"strconv"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/oapi-idempotency/oapi-idempotency/cmd/oapi-idempotency/internal/codegen/spec"
)

// extension returns the x-idempotency among an element's extensions. It reports
// misspellings of that name, which would leave an operation bare.
func (r *resolver) extension(extensions map[string]any, at spec.Pointer) (value, bool) {
	data, present := extensions[Name]
	for _, key := range slices.Sorted(maps.Keys(extensions)) {
		switch _, isObject := extensions[key].(map[string]any); {
		case present, key == lookalike && (at != nil || !isObject):
		case misspelt(key, []string{Name}) != "":
			r.Problems.Addf(at.To(key), "unknown extension %q; did you mean %q?", key, Name)
		}
	}
	return value{data, Name, at.To(Name), &r.Problems}, present
}

// findStrays reports marks in places where they would protect nothing.
func (r *resolver) findStrays() {
	if r.doc.Info != nil {
		r.refuseMisplaced(r.doc.Info.Extensions, spec.Pointer{"info"})
	}
	if r.doc.Components != nil {
		r.refuseMisplaced(r.doc.Components.Extensions, spec.Pointer{"components"})
	}
	if r.doc.Paths != nil {
		r.refuseMisplaced(r.doc.Paths.Extensions, spec.Pointer{"paths"})
	}
	for _, op := range r.All() {
		r.refuseMisplaced(op.Item.Extensions, op.At[:len(op.At)-1])
		r.refuseWithin(op.Operation)
	}
	seen := map[*openapi3.Operation]bool{}
	for _, op := range r.Receivers {
		r.refuseCallbacks(op.Operation, seen)
	}
}

// refuseWithin finds a mark that is indented too far.
func (r *resolver) refuseWithin(op spec.Operation) {
	r.refuseMisplaced(op.Body().Extensions, op.At.To("requestBody"))
	for i, parameter := range op.Parameters {
		if parameter != nil && parameter.Value != nil {
			r.refuseMisplaced(parameter.Extensions, op.At.To("parameters", strconv.Itoa(i)))
			r.refuseMisplaced(parameter.Value.Extensions, op.At.To("parameters", strconv.Itoa(i)))
		}
	}
	if op.Responses != nil {
		r.refuseMisplaced(op.Responses.Extensions, op.At.To("responses"))
	}
	for status, response := range op.Responses.Map() {
		if response != nil && response.Value != nil {
			r.refuseMisplaced(response.Extensions, op.At.To("responses", status))
			r.refuseMisplaced(response.Value.Extensions, op.At.To("responses", status))
		}
	}
}

func (r *resolver) refuseMisplaced(extensions map[string]any, at spec.Pointer) {
	if _, present := extensions[Name]; present {
		r.Problems.Addf(at.To(Name), "%s has no effect here; move it to an operation, or to the root for defaults", Name)
	}
}

// refuseCallbacks finds marks on the callbacks of a receiver, for which oapi-codegen
// writes no code.
func (r *resolver) refuseCallbacks(receiver spec.Operation, seen map[*openapi3.Operation]bool) {
	for _, op := range receiver.CallbackOperations() {
		isReceiver := slices.ContainsFunc(r.Receivers, func(other *Operation) bool { return other.Operation.Operation == op.Operation })
		if seen[op.Operation] || isReceiver {
			continue
		}
		seen[op.Operation] = true
		if data, present := op.Extensions[Name]; present && data != false {
			r.Problems.Addf(op.At.To(Name), "%s cannot be marked, since only the callbacks of paths get receivers; remove %s, or declare it under webhooks", op, Name)
		}
		r.refuseCallbacks(op, seen)
	}
}
