package speccheck

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/labstack/echo/v4"
)

type checker struct {
	cfg        Config
	operations map[string]*routers.Route
}

func (k checker) middleware(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		sent := &tap{ResponseWriter: c.Response().Writer}
		c.Response().Writer = sent
		if err := next(c); err != nil {
			c.Error(err) // Echo would do so only after this has returned
		}
		op := k.operations[address(c.Request().Method, c.Path())]
		if op == nil || !sent.failed() {
			return nil
		}
		if err := k.check(c.Request(), op, sent); err != nil {
			k.cfg.Report(Mismatch{Method: op.Method, Path: op.Path, Status: sent.status, Err: err})
		}
		return nil
	}
}

func (k checker) check(req *http.Request, op *routers.Route, sent *tap) error {
	declared := op.Operation.Responses
	if declared.Len() == 0 || declared.Status(sent.status) == nil && declared.Default() == nil {
		if k.cfg.AllowUndeclared {
			return nil
		}
		return errors.New("the operation declares no response for this status")
	}
	body, err := sent.content()
	if err != nil {
		return fmt.Errorf("the body cannot be checked: %w", err)
	}
	input := &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{Request: req, Route: op},
		Status:                 sent.status,
		Header:                 sent.header,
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
