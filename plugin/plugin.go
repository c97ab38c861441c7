// Package plugin is the Echo middleware that gives a retried request its effect
// once, and its original answer back.
//
// Make one [Plugin] for the server, and hand it to the generated
// RegisterIdempotentHandlers. A request then goes through authentication, the
// plugin, request validation and the handler, in that order.
//
// Handlers need know nothing of it. Those that want to can call [AttemptFrom],
// [Keep] and [Release].
package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// Config sets up a [Plugin]. Store and Scope are required.
type Config struct {
	// Store keeps the records. Every server of an API must use the same one.
	Store store.Store

	// Scope says whose key a request carries, such as its organisation and its
	// user. Callers with different scopes never see each other's answers. It is
	// called only for requests that have a key.
	//
	// An error goes to Echo, and the handler does not run. An empty scope, or an
	// empty string in one, is a 500: it usually means that authentication has not
	// run yet. See [SingleTenant] and [ErrAnonymous] for APIs that have no users.
	Scope func(c echo.Context) ([]string, error)

	// Fingerprint returns the bytes that stand for a request's query and body,
	// for requests that differ between tries in a way that the ignore setting
	// cannot express, such as a signature. The method and the path still count.
	// It must not change body. Where it is nil or returns nil, the operation's
	// fingerprint setting applies. An error goes to Echo, and the handler does
	// not run.
	Fingerprint func(c echo.Context, body []byte) ([]byte, error)

	// RenderError writes the plugin's own errors, in place of the envelope that
	// the spec gives. Retry-After is already set where it applies.
	RenderError func(c echo.Context, r Refusal) error

	// MaxBacklog is how many failed writes to the store are kept in memory and
	// tried again. The default is 4096. The answers in them are limited to 64 MiB
	// in all; one that does not fit is recorded as unreplayable.
	MaxBacklog int

	// Logger gets a line for whatever needs a person. No line holds a key, a
	// scope or a body. The default is [slog.Default].
	Logger *slog.Logger

	// Observer is told what the plugin does. Package otelplugin fills it in.
	Observer Observer
}

// A Plugin protects the marked operations of one or more specs. It is safe for
// concurrent use.
type Plugin struct {
	cfg    Config
	keeper *keeper
}

// New returns a plugin, or an error that says what is wrong with cfg.
func New(cfg Config) (*Plugin, error) {
	switch {
	case cfg.Store == nil:
		return nil, errors.New("plugin: Config.Store is nil; use redisstore.New, or memstore.New in development")
	case cfg.Scope == nil:
		return nil, errors.New("plugin: Config.Scope is nil; return the caller's identity from it, or use plugin.SingleTenant")
	case cfg.MaxBacklog < 0:
		return nil, fmt.Errorf("plugin: Config.MaxBacklog is %d, and cannot be negative", cfg.MaxBacklog)
	}
	cfg.MaxBacklog = cmp.Or(cfg.MaxBacklog, 4096)
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())
	return &Plugin{cfg: cfg, keeper: newKeeper(cfg.Store, cfg.MaxBacklog, cfg.Observer)}, nil
}

// Shutdown waits for the handlers that hold keys, and for the backlog of writes
// that the store has yet to take. From its start, requests with a key are
// refused as unavailable. Call it after the HTTP server's own Shutdown and before
// closing the Redis client.
//
// It gives up when ctx ends, or after 10 seconds if ctx has no deadline. The
// error then counts what was left, and each dropped write is logged.
func (p *Plugin) Shutdown(ctx context.Context) error {
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
	}
	return p.keeper.shutdown(ctx)
}
