// Package ginplugin gives a retried request its effect once, and its original
// answer back, on Gin. It is set up as package
// [github.com/oapi-idempotency/oapi-idempotency/plugin] describes, and as the example shows.
//
// Middleware that makes answers of the errors in c.Errors belongs in [Routes.After].
// What it writes from further out cannot be stored, and is logged as a mistake. A
// handler that writes nothing and is past its deadline is answered with a 504.
//
// Packages idem and once take the *gin.Context, or its request's context. A strict
// handler has only the first, so for a strict server the plugin turns on the engine's
// ContextWithFallback, without which that context never ends.
package ginplugin

import (
	"context"

	"github.com/gin-gonic/gin"

	"github.com/oapi-idempotency/oapi-idempotency/internal/engine"
	"github.com/oapi-idempotency/oapi-idempotency/plugin/idem"
)

// Config sets up a [Plugin]. Store and Scope are required; [idem.Config] describes
// each field. An error from a hook joins c.Errors and aborts the request. Unless the
// hook has answered, the client gets {"msg": …}, with the status of an [idem.Error]
// or else a 500.
type Config idem.Config[*gin.Context]

// A Plugin protects the marked operations of one or more specs. It is safe for
// concurrent use.
type Plugin struct {
	engine *engine.Engine[*gin.Context]
}

// New returns a plugin, or an error that says what is wrong with cfg.
func New(cfg Config) (*Plugin, error) {
	e, err := engine.New("ginplugin", idem.Config[*gin.Context](cfg), adapter{})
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
func SingleTenant(c *gin.Context) ([]string, error) { return idem.SingleTenant(c) }
