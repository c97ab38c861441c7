package plugin

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/oapi-idempotency/oapi-idempotency/policy"
)

// Routes says where the routes of a spec go, and what runs around the plugin.
// On every route, marked or not, the order is Before, OperationMiddlewares, the
// plugin, After, and the handler.
type Routes struct {
	// BaseURL is put before each path.
	BaseURL string
	// Before runs for replays too. Authentication belongs here, or on the router.
	Before []echo.MiddlewareFunc
	// OperationMiddlewares is oapi-codegen's option of the same name: middleware
	// for single operations, by operationId.
	OperationMiddlewares map[string][]echo.MiddlewareFunc
	// After runs only when the handler is to, and what it answers is stored like
	// the handler's answer. Request validation belongs here.
	After []echo.MiddlewareFunc
}

// A Router is an [echo.Echo] or an [echo.Group].
type Router interface {
	CONNECT(path string, h echo.HandlerFunc, m ...echo.MiddlewareFunc) *echo.Route
	DELETE(path string, h echo.HandlerFunc, m ...echo.MiddlewareFunc) *echo.Route
	GET(path string, h echo.HandlerFunc, m ...echo.MiddlewareFunc) *echo.Route
	HEAD(path string, h echo.HandlerFunc, m ...echo.MiddlewareFunc) *echo.Route
	OPTIONS(path string, h echo.HandlerFunc, m ...echo.MiddlewareFunc) *echo.Route
	PATCH(path string, h echo.HandlerFunc, m ...echo.MiddlewareFunc) *echo.Route
	POST(path string, h echo.HandlerFunc, m ...echo.MiddlewareFunc) *echo.Route
	PUT(path string, h echo.HandlerFunc, m ...echo.MiddlewareFunc) *echo.Route
	TRACE(path string, h echo.HandlerFunc, m ...echo.MiddlewareFunc) *echo.Route
}

// Register is what the generated RegisterIdempotentHandlers calls. It adds to
// router the routes that declare adds to a blank Echo, and protects those that
// have a policy in operations.
//
// Routes are matched by method and path, never by name. If an operation matches
// none, or has a policy that is not valid, Register fails and adds nothing.
func (p *Plugin) Register(router Router, routes Routes, operations []policy.Operation, declare func(*echo.Echo)) error {
	switch {
	case p == nil || p.keeper == nil:
		return errors.New("plugin: the Plugin must come from plugin.New")
	case router == nil:
		return errors.New("plugin: the router is nil")
	}
	guards, err := p.guards(routes.BaseURL, operations)
	if err != nil {
		return err
	}
	unmatched := maps.Clone(guards)
	var additions []func()
	blank := echo.New()
	blank.OnAddRouteHandler = func(_ string, route echo.Route, handler echo.HandlerFunc, own []echo.MiddlewareFunc) {
		// Echo would apply route middleware anew for each request.
		handler = chain(routes.After, handler)
		if g := guards[address(route.Method, route.Path)]; g != nil {
			delete(unmatched, address(route.Method, route.Path))
			handler = g.wrap(handler)
		}
		handler = chain(routes.Before, chain(own, handler))
		add := adder(router, route.Method)
		if add == nil {
			err = fmt.Errorf("plugin: the router cannot add a %s route", route.Method)
		}
		additions = append(additions, func() {
			if added := add(route.Path, handler); added != nil {
				added.Name = route.Name
			}
		})
	}
	declare(blank)
	if len(unmatched) > 0 {
		return fmt.Errorf("plugin: no route for the marked operations %q; generate the code again", slices.Sorted(maps.Keys(unmatched)))
	} else if err != nil {
		return err
	}
	for _, add := range additions {
		add()
	}
	return nil
}

// guards returns a guard for each marked operation, by its address.
func (p *Plugin) guards(baseURL string, operations []policy.Operation) (map[string]*guard, error) {
	guards := map[string]*guard{}
	for _, op := range operations {
		if op.Policy == nil {
			continue
		}
		at := address(op.Method, baseURL+op.Route)
		if err := op.Policy.Validate(); err != nil {
			return nil, fmt.Errorf("plugin: the policy of %s: %w", at, err)
		}
		if guards[at] != nil {
			return nil, fmt.Errorf("plugin: two marked operations are %s", at)
		}
		guards[at] = newGuard(p, op)
	}
	return guards, nil
}

// address names a route. Like Echo, it supplies a missing first slash.
func address(method, path string) string {
	return method + " /" + strings.TrimPrefix(path, "/")
}

func chain(middleware []echo.MiddlewareFunc, handler echo.HandlerFunc) echo.HandlerFunc {
	for _, m := range slices.Backward(middleware) {
		handler = m(handler)
	}
	return handler
}

type addFunc = func(path string, h echo.HandlerFunc, m ...echo.MiddlewareFunc) *echo.Route

// adder returns the router's way to add a route for method, or nil.
func adder(r Router, method string) addFunc {
	named := map[string]addFunc{
		http.MethodConnect: r.CONNECT, http.MethodDelete: r.DELETE, http.MethodGet: r.GET,
		http.MethodHead: r.HEAD, http.MethodOptions: r.OPTIONS, http.MethodPatch: r.PATCH,
		http.MethodPost: r.POST, http.MethodPut: r.PUT, http.MethodTrace: r.TRACE,
	}
	general, ok := r.(interface {
		Add(method, path string, h echo.HandlerFunc, m ...echo.MiddlewareFunc) *echo.Route
	})
	if named[method] != nil || !ok {
		return named[method]
	}
	return func(path string, h echo.HandlerFunc, m ...echo.MiddlewareFunc) *echo.Route {
		return general.Add(method, path, h, m...)
	}
}
