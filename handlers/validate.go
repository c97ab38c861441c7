package handlers

import (
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/labstack/echo/v4"
	validator "github.com/oapi-codegen/echo-middleware"
)

// validate checks requests against the spec. It runs inside the plugin, so that
// its 400 is replayed, and leaves credentials to authenticate.
func validate(spec *openapi3.T) echo.MiddlewareFunc {
	filter := openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc}
	filter.WithCustomSchemaErrorFunc(describeMismatch)
	return validator.OapiRequestValidatorWithOptions(spec, &validator.Options{Options: filter})
}

// describeMismatch leaves out the value, which kin-openapi would print indented:
// for a deeply nested one, at a cost that is the square of its size.
func describeMismatch(err *openapi3.SchemaError) string {
	if path := err.JSONPointer(); len(path) > 0 {
		return strings.Join(path, ".") + ": " + err.Reason
	}
	return err.Reason
}
