package speccheck

import (
	"regexp"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/routers"
	"github.com/labstack/echo/v4"
)

// parameter is a path parameter in any style that oapi-codegen knows.
var parameter = regexp.MustCompile(`{[.;?]?([^{}*]+)\*?}`)

// servedOperations returns the operations for which e has a route, by address.
// Going by Echo's routes, an answer is always held against the operation that
// gave it, whatever its host and however its path was rewritten.
func servedOperations(e *echo.Echo, spec *openapi3.T, baseURL string) map[string]*routers.Route {
	served := map[string]bool{}
	for _, route := range e.Routes() {
		served[address(route.Method, route.Path)] = true
	}
	for _, host := range e.Routers() {
		for _, route := range host.Routes() {
			served[address(route.Method, route.Path)] = true
		}
	}
	operations := map[string]*routers.Route{}
	for path, item := range spec.Paths.Map() {
		for method, op := range item.Operations() {
			if at := address(method, baseURL+parameter.ReplaceAllString(path, ":$1")); served[at] {
				operations[at] = &routers.Route{Spec: spec, Path: path, PathItem: item, Method: method, Operation: op}
			}
		}
	}
	return operations
}

// address names a route, with or without its first slash and the escapes of its
// literal colons.
func address(method, route string) string {
	return method + " /" + strings.TrimPrefix(strings.ReplaceAll(route, `\:`, ":"), "/")
}
