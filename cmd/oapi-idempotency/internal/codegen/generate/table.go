package generate

import (
	"reflect"
	"slices"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/oapi-idempotency/oapi-idempotency/cmd/oapi-idempotency/internal/codegen/extension"
	"github.com/oapi-idempotency/oapi-idempotency/policy"
)

// A table is a list of operations, with each of their policies once.
type table struct {
	Policies []*policy.Policy
	Rows     []row
}

// A row is a [policy.Operation].
type row struct {
	ID, Method, Path, Route, API string
	Policy                       int  // counted from 1; 0 is none
	Served                       bool // or the row needs only what a client does
	NoHTML, NeedsBody            bool
	Credentials                  []policy.Credential
}

// add completes r from op.
func (t *table) add(doc *openapi3.T, op *extension.Operation, r row) {
	if op.Policy != nil {
		r.Policy = 1 + slices.IndexFunc(t.Policies, func(p *policy.Policy) bool { return reflect.DeepEqual(p, op.Policy) })
		if r.Policy == 0 {
			t.Policies = append(t.Policies, op.Policy)
			r.Policy = len(t.Policies)
		}
	}
	if doc.Info != nil {
		r.API = doc.Info.Title
	}
	r.NeedsBody = op.Body().Required
	r.Credentials = op.Credentials
	t.Rows = append(t.Rows, r)
}
