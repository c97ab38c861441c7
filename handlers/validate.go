package handlers

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/labstack/echo/v4"
	validator "github.com/oapi-codegen/echo-middleware"
)

// maxBody bounds what the validator decodes, which takes many times its size.
const maxBody = 1 << 20

// screenBody refuses what the validator would let by: a body of any size, and
// text after the end of the JSON.
func screenBody(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		req := c.Request()
		body, err := io.ReadAll(http.MaxBytesReader(c.Response().Writer, req.Body, maxBody))
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			return &problem{http.StatusRequestEntityTooLarge, "request_too_large", "The body is larger than 1 MiB"}
		} else if err != nil {
			return invalid("The body could not be read")
		}
		if len(body) > 0 && strings.HasPrefix(req.Header.Get(echo.HeaderContentType), echo.MIMEApplicationJSON) {
			if err := json.Unmarshal(body, new(json.RawMessage)); err != nil {
				return invalid("The body is not JSON: " + err.Error())
			}
		}
		req.Body = io.NopCloser(bytes.NewReader(body))
		return next(c)
	}
}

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
