// Package spec loads an OpenAPI document as oapi-codegen does, within limits,
// and traces a place in the result back to the file and line that it came from.
package spec

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/oapi-codegen/oapi-codegen/v2/pkg/codegen"
	"github.com/oapi-codegen/oapi-codegen/v2/pkg/util"
)

// A Document is a spec with its references resolved and its overlay applied.
type Document struct {
	*openapi3.T

	// File is the spec's path or URL, and Overlay the overlay's path, or "".
	File, Overlay string
	// Inputs holds the spec, its overlay and the local files that they refer to.
	Inputs []string
	// Split reports whether the spec or its overlay refers to other documents.
	Split bool

	options util.LoadSwaggerWithOverlayOpts
	sources sources
}

// Load reads the spec at a path or URL, with the overlay that cfg names.
func Load(file string, cfg *codegen.Configuration) (*Document, error) {
	overlay := cfg.OutputOptions.Overlay
	screened, err := screen(file, overlay.Path)
	if err != nil {
		return nil, err
	}
	d := &Document{
		File: file, Overlay: overlay.Path, Inputs: screened.queue, Split: screened.split,
		sources: sources{roots: screened.roots},
		options: util.LoadSwaggerWithOverlayOpts{
			Strict:              overlay.Strict == nil || *overlay.Strict,
			LegacyJSONPath:      cfg.Compatibility.OverlaysUseYamlJsonpath,
			AllowRemoteRefsFrom: cfg.AllowRemoteRefsFrom,
		},
	}
	if d.T, err = d.Read(d.Overlay); err != nil {
		return nil, cmp.Or(screened.syntax, err)
	}
	if d.OpenAPI == "" && d.Paths == nil && d.Components == nil { // a file of shared components may lack the version
		return nil, fmt.Errorf("%s: this is not an OpenAPI document: it has no openapi, paths or components", file)
	}
	return d, nil
}

// Read returns a new model of the spec, with the document's overlay or with "".
func (d *Document) Read(overlay string) (*openapi3.T, error) {
	options := d.options
	options.Path = overlay
	model, err := util.LoadSwaggerWithOverlay(d.File, options)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", d.File, err)
	}
	return model, nil
}

// A Pointer is the way from a document's root to a place in it: the name of
// each member, or the index of each element.
type Pointer []string

// To returns the pointer to a place further in.
func (p Pointer) To(steps ...string) Pointer { return slices.Concat(p, steps) }

// An Operation is an operation together with where it stands.
type Operation struct {
	*openapi3.Operation

	Method, Path string
	Item         *openapi3.PathItem
	At           Pointer

	// Webhook or Callback is the name under which such an operation stands. Its Path
	// is then no route, but the webhook's name or the callback's expression.
	Webhook, Callback string
	// Parent is the operation that declares a callback.
	Parent *openapi3.Operation
}

// String names the operation in messages, such as POST /charges.
func (op Operation) String() string {
	switch {
	case op.Webhook != "":
		return op.Method + " webhook " + op.Webhook
	case op.Callback != "":
		return op.Method + " callback " + op.Callback
	}
	return op.Method + " " + op.Path
}

// Operations returns the operations of the path items at a place, by path and
// then by method.
func Operations(at Pointer, items map[string]*openapi3.PathItem) []Operation {
	var ops []Operation
	for _, path := range slices.Sorted(maps.Keys(items)) {
		item := items[path]
		if item == nil {
			continue
		}
		byMethod := item.Operations()
		for _, method := range slices.Sorted(maps.Keys(byMethod)) {
			ops = append(ops, Operation{Operation: byMethod[method], Method: method, Path: path, Item: item, At: at.To(path, strings.ToLower(method))})
		}
	}
	return ops
}

// Webhooks returns the operations of a document's webhooks.
func Webhooks(doc *openapi3.T) []Operation {
	ops := Operations(Pointer{"webhooks"}, doc.Webhooks)
	for i := range ops {
		ops[i].Webhook = ops[i].Path
	}
	return ops
}

// CallbackOperations returns the operations of the operation's callbacks.
func (op Operation) CallbackOperations() (ops []Operation) {
	for _, name := range slices.Sorted(maps.Keys(op.Callbacks)) {
		if ref := op.Callbacks[name]; ref != nil && ref.Value != nil {
			for _, callback := range Operations(op.At.To("callbacks", name), ref.Value.Map()) {
				callback.Callback, callback.Parent = name, op.Operation
				ops = append(ops, callback)
			}
		}
	}
	return ops
}

// AllParameters yields the operation's parameters, and then those of its path item
// that it does not override, each with where it stands.
func (op Operation) AllParameters() iter.Seq2[*openapi3.Parameter, Pointer] {
	return func(yield func(*openapi3.Parameter, Pointer) bool) {
		seen := map[[2]string]bool{}
		each := func(list openapi3.Parameters, at Pointer) bool {
			for i, ref := range list {
				if ref == nil || ref.Value == nil || seen[identity(ref.Value)] {
					continue
				}
				seen[identity(ref.Value)] = true
				if !yield(ref.Value, at.To("parameters", fmt.Sprint(i))) {
					return false
				}
			}
			return true
		}
		_ = each(op.Parameters, op.At) && each(op.Item.Parameters, op.At[:len(op.At)-1])
	}
}

func identity(p *openapi3.Parameter) [2]string {
	if p.In == openapi3.ParameterInHeader {
		return [2]string{p.In, strings.ToLower(p.Name)}
	}
	return [2]string{p.In, p.Name}
}

// Parameter returns the operation's or else its path item's declaration of a parameter,
// and where it stands. It is nil if neither has one. A header's letter case does not count.
func (op Operation) Parameter(like *openapi3.Parameter) (*openapi3.Parameter, Pointer) {
	for p, at := range op.AllParameters() {
		if identity(p) == identity(like) {
			return p, at
		}
	}
	return nil, nil
}

// Body returns the request body, which is empty if the operation declares none.
func (op Operation) Body() *openapi3.RequestBody {
	if op.RequestBody == nil || op.RequestBody.Value == nil {
		return &openapi3.RequestBody{}
	}
	return op.RequestBody.Value
}

// Response returns the response that the operation declares for a status,
// exactly, by range or by default, and its key. It is nil if there is none.
func (op Operation) Response(status int) (*openapi3.Response, string) {
	for _, key := range []string{fmt.Sprint(status), fmt.Sprint(status/100, "XX"), fmt.Sprint(status/100, "xx"), "default"} {
		if ref := op.Responses.Value(key); ref != nil && ref.Value != nil {
			return ref.Value, key
		}
	}
	return nil, ""
}

// HasHeader reports whether a response declares a header, in any letter case.
func HasHeader(response *openapi3.Response, name string) bool {
	return ResponseHeader(response, name) != nil
}

// ResponseHeader returns a response's header of that name, in any letter case. It is
// nil if there is no such header, or no response.
func ResponseHeader(response *openapi3.Response, name string) *openapi3.Header {
	if response == nil {
		return nil
	}
	for _, declared := range slices.Sorted(maps.Keys(response.Headers)) {
		if ref := response.Headers[declared]; ref != nil && strings.EqualFold(declared, name) {
			return ref.Value
		}
	}
	return nil
}

// AllOf returns the schemas, and all the others that a value of them must match.
func AllOf(refs ...*openapi3.SchemaRef) (all []*openapi3.Schema) {
	for len(refs) > 0 {
		ref := refs[0]
		if refs = refs[1:]; ref != nil && ref.Value != nil && !slices.Contains(all, ref.Value) {
			all, refs = append(all, ref.Value), slices.Concat(ref.Value.AllOf, refs)
		}
	}
	return all
}
