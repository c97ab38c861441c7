package ginplugin

import (
	"errors"
	"reflect"
	"slices"

	"github.com/gin-gonic/gin"

	"github.com/oapi-idempotency/oapi-idempotency/internal/engine"
	"github.com/oapi-idempotency/oapi-idempotency/policy"
)

// Routes says where the routes of a spec go, and what runs around the plugin. On
// every route, marked or not, the order is Before, the plugin, After, parameter
// binding, Middlewares, and the handler.
type Routes struct {
	// BaseURL is put before each path.
	BaseURL string
	// Before runs for every request. Whatever Scope reads must be set by then.
	Before []gin.HandlerFunc
	// After is skipped for a replay to the same credential. What it answers is stored like
	// the handler's answer. Request validation belongs here, and so does middleware
	// that renders c.Errors.
	After []gin.HandlerFunc
	// Middlewares is oapi-codegen's option of the same name.
	Middlewares []gin.HandlerFunc
	// ErrorHandler is oapi-codegen's option of the same name: it answers a
	// parameter that does not bind. The default sends {"msg": …}.
	ErrorHandler func(c *gin.Context, err error, status int)

	strict bool // the server is a strict one
}

// BindingFailed answers a parameter that does not bind. Generated code calls it.
func (routes Routes) BindingFailed(c *gin.Context, err error, status int) {
	if routes.ErrorHandler != nil {
		routes.ErrorHandler(c, err, status)
		return
	}
	c.JSON(status, gin.H{"msg": err.Error()})
}

// HandlerMiddlewares returns Middlewares in a form that lets the plugin see whether a
// request gets past them. Generated code calls it.
func (routes Routes) HandlerMiddlewares() []gin.HandlerFunc {
	if routes.strict || len(routes.Middlewares) == 0 {
		return routes.Middlewares
	}
	return append(slices.Clip(routes.Middlewares), through(engine.Gate{Last: true}, func(*gin.Context) {}))
}

// Strict does the same for a strict server's middleware. Generated code calls it.
func (routes *Routes) Strict(middlewares []engine.StrictMiddleware[*gin.Context]) []engine.StrictMiddleware[*gin.Context] {
	routes.strict = true
	return engine.GateStrict(adapter{}, middlewares)
}

// An Endpoint is a route as generated code declares it.
type Endpoint struct {
	// Path is in Gin's syntax, without the base URL.
	Method, Path string
	Handler      gin.HandlerFunc
}

// Register is what the generated RegisterIdempotentHandlers calls. It adds the
// endpoints to router, and protects those that have a policy in operations.
//
// If an operation matches no endpoint, or has a policy that is not valid, Register
// fails and adds nothing. It also fails if Gin refuses a path.
func (p *Plugin) Register(router gin.IRoutes, routes Routes, operations []policy.Operation, endpoints []Endpoint) error {
	switch {
	case p == nil || p.engine == nil:
		return errors.New("ginplugin: the Plugin must come from ginplugin.New")
	case router == nil:
		return errors.New("ginplugin: the router is nil")
	}
	if routes.strict {
		followRequests(router)
	}
	var declared []engine.Route[*gin.Context]
	for _, e := range endpoints {
		path := routes.BaseURL + e.Path
		declared = append(declared, engine.Route[*gin.Context]{Method: e.Method, Path: path, Add: func(g *engine.Guard[*gin.Context]) {
			router.Handle(e.Method, path, routes.chain(g, e.Handler)...)
		}})
	}
	return p.engine.Register(routes.BaseURL, operations, declared)
}

// chain returns all that runs for a route.
func (routes Routes) chain(g *engine.Guard[*gin.Context], handler gin.HandlerFunc) []gin.HandlerFunc {
	chain := slices.Concat(routes.Before, []gin.HandlerFunc{func(c *gin.Context) { serve(g, c) }}, routes.After)
	if g.Marked() {
		chain = append(chain, through(engine.Gate{Last: !routes.strict && len(routes.Middlewares) == 0}, (*gin.Context).Next))
	}
	return append(chain, handler)
}

// followRequests has each *gin.Context of the router's engine end with its request's
// context. A strict handler has no other, and by default it never ends.
func followRequests(router gin.IRoutes) {
	switch r := router.(type) {
	case *gin.Engine:
		r.ContextWithFallback = true
	case *gin.RouterGroup: // which has no method that leads to its engine
		(*gin.Engine)(reflect.ValueOf(r).Elem().FieldByName("engine").UnsafePointer()).ContextWithFallback = true
	}
}
