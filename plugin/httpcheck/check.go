package httpcheck

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
)

// check says why op may not give the error that was sent.
func (t *tap) check(req *http.Request, op *routers.Route, allowUndeclared bool) error {
	declared := op.Operation.Responses
	if declared.Len() == 0 || declared.Status(t.status) == nil && declared.Default() == nil {
		if allowUndeclared {
			return nil
		}
		return errors.New("the operation declares no response for this status")
	}
	body, err := t.content()
	if err != nil {
		return fmt.Errorf("the body cannot be checked: %w", err)
	}
	input := &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{Request: req, Route: op},
		Status:                 t.status,
		Header:                 t.header,
		Options:                &openapi3filter.Options{MultiError: true},
	}
	input.Options.WithCustomSchemaErrorFunc(describe)
	return openapi3filter.ValidateResponse(req.Context(), input.SetBodyBytes(body))
}

// describe names the field, where kin-openapi would print the whole schema and value.
func describe(err *openapi3.SchemaError) string {
	if path := err.JSONPointer(); len(path) > 0 {
		return "/" + strings.Join(path, "/") + ": " + err.Reason
	}
	return err.Reason
}
