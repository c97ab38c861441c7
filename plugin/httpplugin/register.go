package httpplugin

import (
	"context"
	"errors"
	"net/http"

	"github.com/oapi-idempotency/oapi-idempotency/internal/core/attempt"
	"github.com/oapi-idempotency/oapi-idempotency/internal/engine"
	"github.com/oapi-idempotency/oapi-idempotency/policy"
)

// Middleware wraps a handler.
type Middleware = func(http.Handler) http.Handler

// Routes says where the routes of a spec go, and what runs around the plugin. On
// every route, marked or not, the order is Before, the plugin, After, parameter
// binding, Middlewares, and the handler. In Before and After, the first runs first.
type Routes struct {
	// BaseURL is put before each path.
	BaseURL string
	// Before runs for every request. Whatever Scope reads must be set by then.
	Before []Middleware
	// After is skipped for a replay to the same credential. What it answers is stored like
	// the handler's answer. Request validation belongs here.
	After []Middleware
	// Middlewares is oapi-codegen's option of the same name, and runs in its order.
	Middlewares []Middleware
	// ErrorHandlerFunc is oapi-codegen's option of the same name: it answers a
	// parameter that does not bind. The default is a 400 in plain text.
	ErrorHandlerFunc func(w http.ResponseWriter, r *http.Request, err error)

	strict bool // a strict server has middleware of its own
}

// BindingFailed answers a parameter that does not bind. Generated code calls it.
func (routes Routes) BindingFailed(w http.ResponseWriter, r *http.Request, err error) {
	if routes.ErrorHandlerFunc != nil {
		routes.ErrorHandlerFunc(w, r, err)
		return
	}
	http.Error(w, err.Error(), http.StatusBadRequest)
}

// HandlerMiddlewares returns Middlewares in a form that lets the plugin see whether a
// request gets past them, and with what deadline. Generated code calls it.
func (routes Routes) HandlerMiddlewares() []Middleware {
	type wrapped struct{ http.Handler }
	watched := make([]Middleware, len(routes.Middlewares))
	for i, m := range routes.Middlewares {
		watched[i] = func(next http.Handler) http.Handler {
			// Which end of the list is the innermost depends on oapi-codegen's options.
			if _, outer := next.(wrapped); !outer {
				next = through(engine.Gate{Last: !routes.strict}, next)
			}
			return wrapped{m(next)}
		}
	}
	return watched
}

// Strict does the same for a strict server's middleware. Generated code calls it.
func (routes *Routes) Strict(middlewares []strictMiddleware) []strictMiddleware { //nolint:revive // an alias, for generated code
	if routes.strict = len(middlewares) > 0; !routes.strict {
		return nil
	}
	return append([]strictMiddleware{lastGate}, middlewares...) // the first is the innermost
}

type (
	strictHandler    = func(ctx context.Context, w http.ResponseWriter, r *http.Request, request any) (any, error)
	strictMiddleware = func(next strictHandler, operation string) strictHandler
)

func lastGate(next strictHandler, _ string) strictHandler {
	return func(ctx context.Context, w http.ResponseWriter, r *http.Request, request any) (any, error) {
		watched := r.Context()
		if attempt.From(watched) != nil {
			watched = ctx // the handler's, to which middleware may have given a deadline
		}
		return engine.PassStrict(watched, func() (any, error) { return next(ctx, w, r, request) })
	}
}

// An Endpoint is a route as generated code declares it.
type Endpoint struct {
	// Path is in the router's syntax, without the base URL.
	Method, Path string
	Handler      http.HandlerFunc
}

// Register is what the generated RegisterIdempotentHandlers calls. It gives each
// endpoint to add, and protects those that have a policy in operations.
//
// If an operation matches no endpoint, or has a policy that is not valid, Register
// fails and adds nothing. It also fails if the router refuses a path.
func (p *Plugin) Register(add func(method, path string, h http.Handler), routes Routes, operations []policy.Operation, endpoints []Endpoint) error {
	if p == nil || p.engine == nil {
		return errors.New("httpplugin: the Plugin must come from httpplugin.New")
	}
	var declared []engine.Route[*call]
	for _, e := range endpoints {
		path := routes.BaseURL + e.Path
		declared = append(declared, engine.Route[*call]{Method: e.Method, Path: path, Add: func(g *engine.Guard[*call]) {
			add(e.Method, path, engine.Chain(routes.Before, p.protect(g, routes, e.Handler)))
		}})
	}
	return p.engine.Register(routes.BaseURL, operations, declared)
}
