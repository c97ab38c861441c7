// Package plugin is the Echo v4 middleware that gives a retried request its effect
// once, and its original answer back. Its neighbours echo5plugin, ginplugin and
// httpplugin do the same on other routers, with the same records.
//
// Make one [Plugin] for the server, and hand it to the generated code:
//
//	p, err := plugin.New(plugin.Config{
//		Store: records, // from redisstore, pgstore or memstore
//		Scope: func(c echo.Context) ([]string, error) { return []string{accountOf(c)}, nil },
//	})
//	err = api.RegisterIdempotentHandlers(router, server, p, plugin.Routes{})
//
// Call [Plugin.Shutdown] once the server has stopped. Handlers need know nothing of
// the plugin; those that want to can use package idem.
//
// # Middleware
//
// Whatever Scope reads is set on the router or in [Routes.Before]. Request validation
// goes in [Routes.After], whose answers are stored. A timeout can go in either.
//
// An error that a handler returns is rendered at once by Echo's HTTPErrorHandler, and
// stored. Outer middleware still sees it, but can change only a 500 that is not stored.
// Echo then calls that handler a second time.
package plugin

import (
	"context"

	"github.com/labstack/echo/v4"

	"github.com/oapi-idempotency/oapi-idempotency/internal/engine"
	"github.com/oapi-idempotency/oapi-idempotency/plugin/idem"
)

// Config sets up a [Plugin]. Store and Scope are required; [idem.Config] describes
// each field. An error from a hook goes to Echo.
type Config idem.Config[echo.Context]

// A Plugin protects the marked operations of one or more specs. It is safe for
// concurrent use.
type Plugin struct {
	engine *engine.Engine[echo.Context]
}

// New returns a plugin, or an error that says what is wrong with cfg.
func New(cfg Config) (*Plugin, error) {
	e, err := engine.New("plugin", idem.Config[echo.Context](cfg), adapter{})
	if err != nil {
		return nil, err
	}
	return &Plugin{engine: e}, nil
}

// Shutdown waits for the handlers that hold keys, and for the backlog of writes
// that the store has yet to take. From its start, requests with a key are
// refused as unavailable. Call it after the HTTP server's own Shutdown and before
// closing the store's client.
//
// It gives up when ctx ends, or after 10 seconds if ctx has no deadline. The
// error then counts what was left, and each dropped write is logged.
func (p *Plugin) Shutdown(ctx context.Context) error { return p.engine.Shutdown(ctx) }

// SingleTenant is [idem.SingleTenant].
func SingleTenant(c echo.Context) ([]string, error) { return idem.SingleTenant(c) }
