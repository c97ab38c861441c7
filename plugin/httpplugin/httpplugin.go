// Package httpplugin gives a retried request its effect once, and its original
// answer back, on net/http, chi and gorilla. It is set up as package
// [github.com/oapi-idempotency/oapi-idempotency/plugin] describes, and as the example shows.
//
// A handler that writes nothing and is past its deadline is answered with a 504. One
// that [http.TimeoutHandler] leaves behind never runs beside its retry.
//
// The plugin finds a request's id in the response's header. The RequestID of chi keeps
// it in the context only, so copy it to X-Request-Id before the plugin.
package httpplugin

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"

	"github.com/oapi-idempotency/oapi-idempotency/internal/engine"
	"github.com/oapi-idempotency/oapi-idempotency/plugin/idem"
	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// Config sets up a [Plugin]. Store and Scope are required. [idem.Config] describes
// each field but the last.
type Config struct {
	Store            store.Store
	Steps            idem.Steps
	Scope            func(r *http.Request) ([]string, error)
	Fingerprint      func(r *http.Request, body []byte) ([]byte, error)
	RenderError      func(w http.ResponseWriter, r *http.Request, refusal idem.Refusal) error
	BeforeReplay     func(r *http.Request, replay idem.Replay) error
	CurrentState     func(r *http.Request, replay idem.Replay) ([]byte, error)
	RenamedFrom      []string
	MaxBacklog       int
	MaxBufferedBytes int64
	MaxWaiters       int
	Logger           *slog.Logger
	Observer         idem.Observer

	// ErrorHandler answers an error from a hook, and a body that cannot be read.
	// The default sends the status and message of an [idem.Error] as plain text;
	// any other error it logs, and sends a 500.
	ErrorHandler func(w http.ResponseWriter, r *http.Request, err error)
}

// A Plugin protects the marked operations of one or more specs. It is safe for
// concurrent use.
type Plugin struct {
	engine *engine.Engine[*call]
	fail   func(http.ResponseWriter, *http.Request, error)
}

// New returns a plugin, or an error that says what is wrong with cfg.
func New(cfg Config) (*Plugin, error) {
	e, err := engine.New("httpplugin", cfg.shared(), adapter{})
	if err != nil {
		return nil, err
	}
	if cfg.ErrorHandler == nil {
		cfg.ErrorHandler = plainErrors(cmp.Or(cfg.Logger, slog.Default()))
	}
	return &Plugin{engine: e, fail: cfg.ErrorHandler}, nil
}

// Shutdown waits for the handlers that hold keys, and for the writes that the store
// has yet to take, until ctx ends or for 10 seconds if it has no deadline. Call it
// after the HTTP server's own Shutdown and before closing the store's client.
func (p *Plugin) Shutdown(ctx context.Context) error { return p.engine.Shutdown(ctx) }

// SingleTenant is [idem.SingleTenant].
func SingleTenant(r *http.Request) ([]string, error) { return idem.SingleTenant(r) }

func (cfg Config) shared() idem.Config[*call] {
	shared := idem.Config[*call]{
		Store: cfg.Store, Steps: cfg.Steps, RenamedFrom: cfg.RenamedFrom, Logger: cfg.Logger, Observer: cfg.Observer,
		MaxBacklog: cfg.MaxBacklog, MaxBufferedBytes: cfg.MaxBufferedBytes, MaxWaiters: cfg.MaxWaiters,
	}
	if cfg.Scope != nil {
		shared.Scope = func(c *call) ([]string, error) { return cfg.Scope(c.r) }
	}
	if cfg.Fingerprint != nil {
		shared.Fingerprint = func(c *call, body []byte) ([]byte, error) { return cfg.Fingerprint(c.r, body) }
	}
	if cfg.RenderError != nil {
		shared.RenderError = func(c *call, r idem.Refusal) error { return cfg.RenderError(c.w, c.r, r) }
	}
	if cfg.BeforeReplay != nil {
		shared.BeforeReplay = func(c *call, r idem.Replay) error { return cfg.BeforeReplay(c.r, r) }
	}
	if cfg.CurrentState != nil {
		shared.CurrentState = func(c *call, r idem.Replay) ([]byte, error) { return cfg.CurrentState(c.r, r) }
	}
	return shared
}
