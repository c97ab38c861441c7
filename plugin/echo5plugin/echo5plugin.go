// Package echo5plugin gives a retried request its effect once, and its original
// answer back, on Echo v5. It is set up as package
// [github.com/oapi-idempotency/oapi-idempotency/plugin] describes, and as the example shows.
//
// An error that a handler returns is rendered at once by Echo's HTTPErrorHandler, and
// stored. Outer middleware still sees it, and so that is called again: like Echo's
// default, it must leave a committed response alone.
package echo5plugin

import (
	"context"
	"errors"
	"slices"

	"github.com/labstack/echo/v5"

	"github.com/oapi-idempotency/oapi-idempotency/internal/engine"
	"github.com/oapi-idempotency/oapi-idempotency/plugin/idem"
	"github.com/oapi-idempotency/oapi-idempotency/policy"
)

// Config sets up a [Plugin]. Store and Scope are required; [idem.Config] describes
// each field. An error from a hook goes to Echo.
type Config idem.Config[*echo.Context]

// A Plugin protects the marked operations of one or more specs. It is safe for
// concurrent use.
type Plugin struct {
	engine *engine.Engine[*echo.Context]
}

// New returns a plugin, or an error that says what is wrong with cfg.
func New(cfg Config) (*Plugin, error) {
	e, err := engine.New("echo5plugin", idem.Config[*echo.Context](cfg), adapter{})
	if err != nil {
		return nil, err
	}
	return &Plugin{engine: e}, nil
}

// Shutdown waits for the handlers that hold keys, and for the writes that the store
// has yet to take, until ctx ends or for 10 seconds if it has no deadline. Call it
// after the HTTP server's own Shutdown and before closing the store's client.
func (p *Plugin) Shutdown(ctx context.Context) error { return p.engine.Shutdown(ctx) }

// SingleTenant is [idem.SingleTenant].
func SingleTenant(c *echo.Context) ([]string, error) { return idem.SingleTenant(c) }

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
func (routes *Routes) Strict(middlewares []engine.StrictMiddleware[*echo.Context]) []engine.StrictMiddleware[*echo.Context] {
	if routes.strict = len(middlewares) > 0; !routes.strict {
		return nil
	}
	return engine.GateStrict(adapter{}, middlewares)
}

// A Router is an [echo.Echo] or an [echo.Group].
type Router interface {
	Add(method, path string, h echo.HandlerFunc, m ...echo.MiddlewareFunc) echo.RouteInfo
}

// Register is what the generated RegisterIdempotentHandlers calls. It adds to
// router the routes that declare adds to a blank Echo, and protects those that
// have a policy in operations.
//
// If an operation matches no route, or has a policy that is not valid, Register
// fails and adds nothing. It also fails if Echo refuses a path.
func (p *Plugin) Register(router Router, routes Routes, operations []policy.Operation, declare func(*echo.Echo)) error {
	switch {
	case p == nil || p.engine == nil:
		return errors.New("echo5plugin: the Plugin must come from echo5plugin.New")
	case router == nil:
		return errors.New("echo5plugin: the router is nil")
	}
	var declared []engine.Route[*echo.Context]
	blank := echo.New()
	blank.OnAddRoute = func(r echo.Route) error {
		declared = append(declared, engine.Route[*echo.Context]{Method: r.Method, Path: r.Path, Add: func(g *engine.Guard[*echo.Context]) {
			protected := engine.Protect(g, routes.After, engine.Gate{Last: !routes.strict}, r.Handler, forEcho, seal)
			router.Add(r.Method, r.Path, protected, slices.Concat(routes.Before, r.Middlewares)...)
		}})
		return nil
	}
	declare(blank)
	return p.engine.Register(routes.BaseURL, operations, declared)
}
