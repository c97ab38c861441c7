package handlers

import (
	"errors"
	"net/http"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/labstack/echo/v4"
	validator "github.com/oapi-codegen/echo-middleware"
)

// maxBody bounds what the validator decodes, which takes many times its size.
const maxBody = 1 << 20

func limitBody(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		req := c.Request()
		req.Body = http.MaxBytesReader(c.Response().Writer, req.Body, maxBody)
		return next(c)
	}
}

// validate checks requests against the spec. It runs inside the plugin, so that
// its 400 is replayed, and leaves credentials to authenticate.
func validate(spec *openapi3.T) echo.MiddlewareFunc {
	options := validator.Options{ErrorHandler: explainInvalid}
	options.Options.AuthenticationFunc = openapi3filter.NoopAuthenticationFunc
	options.Options.WithCustomSchemaErrorFunc(describeMismatch)
	return validator.OapiRequestValidatorWithOptions(spec, &options)
}

func explainInvalid(_ echo.Context, err *echo.HTTPError) error {
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return &problem{http.StatusRequestEntityTooLarge, "request_too_large", "The body is larger than 1 MiB"}
	}
	if _, unread := errors.AsType[*openapi3filter.SecurityRequirementsError](err); unread {
		return invalid("The body could not be read") // the only way for the no-op check to fail
	}
	return err
}

// describeMismatch leaves out the value, which kin-openapi would print indented:
// for a deeply nested one, at a cost that is the square of its size.
func describeMismatch(err *openapi3.SchemaError) string {
	return "at /" + strings.Join(err.JSONPointer(), "/") + ", " + err.Reason
}
