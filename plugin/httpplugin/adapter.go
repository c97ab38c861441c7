package httpplugin

import (
	"errors"
	"log/slog"
	"net/http"

	"github.com/oapi-idempotency/oapi-idempotency/internal/engine"
	"github.com/oapi-idempotency/oapi-idempotency/plugin/idem"
)

// A call is the arguments of a handler.
type call struct {
	w http.ResponseWriter
	r *http.Request
}

// adapter implements [engine.Adapter].
type adapter struct{}

func (adapter) Request(c *call) *http.Request       { return c.r }
func (adapter) SetRequest(c *call, r *http.Request) { c.r = r }
func (adapter) Writer(c *call) http.ResponseWriter  { return c.w }

func (adapter) Run(c *call, next func(*call) error, rec *engine.Recorder) error {
	err := next(&call{rec, c.r})
	rec.Returned()
	return err
}

// protect puts g and the After middleware in front of handler.
func (p *Plugin) protect(g *engine.Guard[*call], routes Routes, handler http.Handler) http.Handler {
	if g.Marked() {
		handler = through(engine.Gate{Last: !routes.strict && len(routes.Middlewares) == 0}, handler)
	}
	next := calling(engine.Chain(routes.After, handler))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := g.Serve(&call{w, r}, next); err != nil {
			p.fail(w, r, err)
		}
	})
}

func calling(handler http.Handler) func(*call) error {
	return func(c *call) error {
		handler.ServeHTTP(c.w, c.r)
		return nil
	}
}

// through calls handler if the gate lets the request pass.
func through(gate engine.Gate, handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		err := gate.Pass(r.Context(), func() error {
			handler.ServeHTTP(w, r)
			return nil
		})
		if err != nil {
			plainError(w, err)
		}
	})
}

func plainErrors(log *slog.Logger) func(http.ResponseWriter, *http.Request, error) {
	return func(w http.ResponseWriter, r *http.Request, err error) {
		if _, meant := errors.AsType[*idem.Error](err); !meant {
			log.ErrorContext(r.Context(), "idempotency: a hook failed; return an idem.Error to choose the status", "error", err)
		}
		plainError(w, err)
	}
}

func plainError(w http.ResponseWriter, err error) {
	status, message := engine.Public(err)
	http.Error(w, message, status)
}
