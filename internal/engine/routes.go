package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/oapi-idempotency/oapi-idempotency/policy"
)

// A Route is one that generated code has declared.
type Route[C any] struct {
	// Path is in the router's syntax, such as "/charges/:id", and has the base URL.
	Method, Path string
	// Add gives the route to the router, behind its guard.
	Add func(*Guard[C])
}

// address names a route. Like Echo and Gin, it supplies a missing first slash.
func address(method, path string) string { return method + " /" + strings.TrimPrefix(path, "/") }

// Register adds the routes, which are matched to operations by method and path, never by name.
// If a marked operation matches none, nothing is added, so none can end up bare.
func (e *Engine[C]) Register(baseURL string, operations []policy.Operation, routes []Route[C]) error {
	guards, err := e.guards(baseURL, operations)
	if err != nil {
		return fmt.Errorf("%s: %w", e.name, err)
	}
	unmatched := maps.Clone(guards)
	for _, r := range routes {
		delete(unmatched, address(r.Method, r.Path))
	}
	if len(unmatched) > 0 {
		return fmt.Errorf("%s: no route for the marked operations %q; generate the code again", e.name, slices.Sorted(maps.Keys(unmatched)))
	}
	for _, op := range operations {
		if op.API != "" {
			if err := e.core.Enrol(context.Background(), op.API, e.cfg.RenamedFrom); err != nil {
				return fmt.Errorf("%s: %w", e.name, err)
			}
		}
	}
	for _, r := range routes {
		at := address(r.Method, r.Path)
		if reason := objection(func() { r.Add(cmp.Or(guards[at], &Guard[C]{engine: e})) }); reason != "" {
			return fmt.Errorf("%s: the router refuses %s: %s", e.name, at, reason)
		}
	}
	return nil
}

// objection returns what add panics with, as routers do at a path that they cannot serve.
func objection(add func()) (reason string) {
	defer func() {
		if r := recover(); r != nil {
			reason = fmt.Sprint(r)
		}
	}()
	add()
	return ""
}

func (e *Engine[C]) guards(baseURL string, operations []policy.Operation) (map[string]*Guard[C], error) {
	marked := map[string]*Guard[C]{}
	for _, op := range operations {
		if op.Policy == nil {
			continue
		}
		at := address(op.Method, baseURL+op.Route)
		if err := op.Policy.Validate(); err != nil {
			return nil, fmt.Errorf("the policy of %s: %w", at, err)
		}
		if marked[at] != nil {
			return nil, fmt.Errorf("two marked operations are %s", at)
		}
		if op.Policy.ReplayCurrentState && e.cfg.CurrentState == nil {
			return nil, fmt.Errorf("the profile of %s has a replay show the resource as it is now; set Config.CurrentState", at)
		}
		marked[at] = &Guard[C]{e, newOperation(e.core, op)}
	}
	return marked, nil
}

// Chain wraps handler in middleware, of which the first runs first.
func Chain[M ~func(H) H, H any](middleware []M, handler H) H {
	for _, m := range slices.Backward(middleware) {
		handler = m(handler)
	}
	return handler
}

// Protect puts g and then the middleware in front of handler, on a router whose handlers
// return errors. Of those, refuse turns the plugin's own into the router's kind. One that
// has been rendered goes on for outer middleware to learn, once seal has closed c's answer.
func Protect[C any, H ~func(C) error, M ~func(H) H](g *Guard[C], after []M, gate Gate, handler H, refuse func(error) error, seal func(C)) H {
	next := handler
	if g.Marked() {
		next = func(c C) error {
			return gate.Pass(g.engine.adapter.Request(c).Context(), func() error { return handler(c) })
		}
	}
	next = Chain(after, next)
	return func(c C) error {
		reach, err := g.Serve(c, next)
		switch {
		case err == nil:
		case reach == Stopped:
			return refuse(err)
		case reach == Recorded:
			seal(c)
		}
		return err
	}
}

// A StrictMiddleware is that of a strict server on Echo or Gin.
type StrictMiddleware[C any] = func(next func(C, any) (any, error), operation string) func(C, any) (any, error)

// GateStrict returns the middleware with the last gate behind it.
func GateStrict[C any](adapter Adapter[C], middleware []StrictMiddleware[C]) []StrictMiddleware[C] {
	gate := func(next func(C, any) (any, error), _ string) func(C, any) (any, error) {
		return func(c C, request any) (any, error) {
			return PassStrict(adapter.Request(c).Context(), func() (any, error) { return next(c, request) })
		}
	}
	return append([]StrictMiddleware[C]{gate}, middleware...) // the first is the innermost
}
