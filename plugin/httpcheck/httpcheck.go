// Package httpcheck compares the error answers that a server really sends with what
// its OpenAPI 3.0 or 3.1 spec declares. It is for tests and staging, on any router.
// Wrap the whole router, and serve the result in its place:
//
//	checked, err := httpcheck.Wrap(router, spec, httpcheck.Config{
//		Report: func(m httpcheck.Mismatch) { t.Error(m) },
//	})
//
// The generator checks the plugin's own errors before anything runs. This package
// also sees those of handlers, of other middleware and of the router, and whatever a
// RenderError hook or a replay sends. It reports, and never changes an answer.
//
// Each answer of 400 or above on an operation of the spec, marked or not, must have the
// headers, content type and body of the response that is declared for its status: the
// exact one, else its range, else the default. A body over 1 MiB, or in another
// Content-Encoding than gzip, is reported as one that cannot be checked.
//
// The operation is found by the request's method and path, so middleware that rewrites
// paths belongs outside the check. A request for no operation is not checked.
package httpcheck

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/routers"

	"github.com/oapi-idempotency/oapi-idempotency/internal/format/pathtemplate"
)

// Config sets up a check. Its zero value is ready to use.
type Config struct {
	// BaseURL is what the routes have before the spec's paths, including the
	// prefix of their group. The spec's servers play no part.
	BaseURL string
	// AllowUndeclared passes a status for which the operation declares no
	// response, whether exact, a range or a default.
	AllowUndeclared bool
	// Report is called, concurrently, with each answer that the spec does not
	// allow. The default is [Log].
	Report func(Mismatch)
}

// A Mismatch is an error answer that the spec does not allow.
type Mismatch struct {
	// Method and Path name the operation, as in POST and /charges/{id}.
	Method, Path string
	// Status is the answer's status, 400 or above.
	Status int
	// Err says what is wrong. It may quote the answer.
	Err error
}

// String describes the mismatch for a log or a failed test.
func (m Mismatch) String() string {
	return fmt.Sprintf("%s %s answered %d: %v", m.Method, m.Path, m.Status, m.Err)
}

// Log writes m to [slog.Default], as an error.
func Log(m Mismatch) {
	slog.Error("httpcheck: an error answer does not match the spec",
		"method", m.Method, "path", m.Path, "status", m.Status, "error", m.Err)
}

// Wrap returns a handler to serve in place of next, which is the whole router with its
// middleware.
//
// A wrong BaseURL would leave nothing to check. So until some request has been for an
// operation, an error on what looks like one under another prefix is reported too.
func Wrap(next http.Handler, spec *openapi3.T, cfg Config) (http.Handler, error) {
	switch {
	case next == nil || spec == nil:
		return nil, errors.New("httpcheck: Wrap needs both a handler and a spec")
	case strings.Contains(cfg.BaseURL, "://"):
		return nil, fmt.Errorf("httpcheck: Config.BaseURL is %q, not a path such as /v1", cfg.BaseURL)
	}
	if cfg.Report == nil {
		cfg.Report = Log
	}
	c := &checker{Config: cfg, next: next}
	for _, path := range slices.Sorted(maps.Keys(spec.Paths.Map())) {
		item := spec.Paths.Value(path)
		for method, op := range item.Operations() {
			route := &routers.Route{Spec: spec, Path: path, PathItem: item, Method: method, Operation: op}
			c.served.Add(method, strings.TrimSuffix(cfg.BaseURL, "/")+path, route)
			c.bare.Add(method, path, route)
		}
	}
	if len(c.served) == 0 {
		return nil, errors.New("httpcheck: the spec has no operations")
	}
	return c, nil
}

type checker struct {
	Config
	next         http.Handler
	served, bare pathtemplate.Table[*routers.Route] // with the BaseURL, and without
	confirmed    atomic.Bool                        // a request has shown that the BaseURL is right
}

func (c *checker) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	method, path, query := r.Method, r.URL.EscapedPath(), "?"+r.URL.RawQuery // before middleware changes them
	sent := &tap{ResponseWriter: w}
	c.next.ServeHTTP(sent, r)

	// Any other answer than these shows that the router has the path.
	routed := sent.status != http.StatusNotFound && sent.status != http.StatusMethodNotAllowed
	op := c.served.Find(method, path+query)
	if op == nil && routed { // it may have forgiven a trailing slash
		op = c.served.Find(method, strings.TrimSuffix(path, "/")+query)
	}
	if op != nil && routed {
		c.confirmed.Store(true)
	}
	var err error
	switch {
	case !sent.failed():
	case op != nil:
		err = sent.check(r, op, c.AllowUndeclared)
	case routed && !c.confirmed.Load():
		op, err = c.findElsewhere(method, path)
	}
	if err != nil {
		c.Report(Mismatch{Method: op.Method, Path: op.Path, Status: sent.status, Err: err})
	}
}

// findElsewhere fails if some end of path is an operation's.
func (c *checker) findElsewhere(method, path string) (*routers.Route, error) {
	const longestBase = 256 // so that a long path takes no quadratic time

	for i := range min(len(path), longestBase) {
		if path[i] != '/' {
			continue
		}
		if op := c.bare.Find(method, path[i:]); op != nil {
			return op, fmt.Errorf("it cannot be checked: it was served under %q, and Config.BaseURL is %q", path[:i], c.BaseURL)
		}
	}
	return nil, nil
}
