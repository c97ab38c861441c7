package plugin

import (
	"errors"
	"net/http"
	"slices"

	"github.com/labstack/echo/v4"

	"github.com/oapi-idempotency/oapi-idempotency/internal/engine"
	"github.com/oapi-idempotency/oapi-idempotency/policy"
)

// Routes says where the routes of a spec go, and what runs around the plugin.
// On every route, marked or not, the order is Before, OperationMiddlewares, the
// plugin, After, and the handler.
type Routes struct {
	// BaseURL is put before each path.
	BaseURL string
	// Before runs for every request. Whatever Scope reads must be set by then.
	Before []echo.MiddlewareFunc
	// OperationMiddlewares is oapi-codegen's option of the same name: middleware
	// for single operations, by operationId.
	OperationMiddlewares map[string][]echo.MiddlewareFunc
	// After is skipped for a replay to the same credential. What it answers is stored like
	// the handler's answer. Request validation belongs here.
	After []echo.MiddlewareFunc

	strict bool // a strict server has middleware of its own
}

// Strict returns a strict server's middleware in a form that lets the plugin see
// whether a request gets past it. Generated code calls it.
func (routes *Routes) Strict(middlewares []engine.StrictMiddleware[echo.Context]) []engine.StrictMiddleware[echo.Context] {
	if routes.strict = len(middlewares) > 0; !routes.strict {
		return nil
	}
	return engine.GateStrict(adapter{}, middlewares)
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
	case p == nil || p.engine == nil:
		return errors.New("plugin: the Plugin must come from plugin.New")
	case router == nil:
		return errors.New("plugin: the router is nil")
	}
	var declared []engine.Route[echo.Context]
	blank := echo.New()
	blank.OnAddRouteHandler = func(_ string, r echo.Route, handler echo.HandlerFunc, own []echo.MiddlewareFunc) {
		declared = append(declared, engine.Route[echo.Context]{Method: r.Method, Path: r.Path, Add: func(g *engine.Guard[echo.Context]) {
			protected := engine.Protect(g, routes.After, engine.Gate{Last: !routes.strict}, handler, forEcho, seal)
			// Echo would apply route middleware anew for each request.
			if added := add(router, r, engine.Chain(slices.Concat(routes.Before, own), protected)); added != nil {
				added.Name = r.Name
			}
		}})
	}
	declare(blank)
	return p.engine.Register(routes.BaseURL, operations, declared)
}

// add prefers the router's method of that name, which a wrapper of Echo may have replaced.
func add(router Router, r echo.Route, handler echo.HandlerFunc) *echo.Route {
	named := map[string]func(string, echo.HandlerFunc, ...echo.MiddlewareFunc) *echo.Route{
		http.MethodConnect: router.CONNECT, http.MethodDelete: router.DELETE, http.MethodGet: router.GET,
		http.MethodHead: router.HEAD, http.MethodOptions: router.OPTIONS, http.MethodPatch: router.PATCH,
		http.MethodPost: router.POST, http.MethodPut: router.PUT, http.MethodTrace: router.TRACE,
	}
	if method := named[r.Method]; method != nil {
		return method(r.Path, handler)
	}
	general, ok := router.(interface {
		Add(method, path string, h echo.HandlerFunc, m ...echo.MiddlewareFunc) *echo.Route
	})
	if !ok {
		panic("it has no method Add") // as routers refuse a route; Register returns it
	}
	return general.Add(r.Method, r.Path, handler)
}
