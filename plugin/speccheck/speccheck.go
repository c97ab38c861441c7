// Package speccheck compares the error answers that a server really sends with
// what its OpenAPI spec declares. It is for tests and staging.
//
// The generator checks the plugin's own errors before anything runs. This package
// also sees those of handlers, of other middleware and of Echo, and whatever a
// RenderError hook or a replay sends. It reports, and never changes an answer.
package speccheck

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/labstack/echo/v4"
)

// Config sets up [Install]. Its zero value is ready to use.
type Config struct {
	// BaseURL is what the routes have before the spec's paths, including the
	// prefix of their group. The spec's servers play no part.
	BaseURL string
	// AllowUndeclared passes a status for which the operation declares no
	// response, whether exact, a range or a default.
	AllowUndeclared bool
	// Report is called, concurrently, with each answer that the spec does not
	// allow. The default logs an error to [slog.Default].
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

// Install adds middleware to e that checks every answer of 400 or above on the
// spec's operations, marked or not. Call it once e has its routes: it fails if
// none of them is in the spec, as it would then check nothing.
//
// The middleware goes in with [echo.Echo.Pre], outside all that Use adds. It has
// errors rendered there, so Pre middleware added earlier does not get them.
func Install(e *echo.Echo, spec *openapi3.T, cfg Config) error {
	if e == nil || spec == nil {
		return errors.New("speccheck: Install needs both an Echo and a spec")
	}
	if cfg.Report == nil {
		cfg.Report = logMismatch
	}
	c := checker{cfg: cfg, operations: servedOperations(e, spec, cfg.BaseURL)}
	if len(c.operations) == 0 {
		return fmt.Errorf("speccheck: no route is an operation of the spec under the BaseURL %q; "+
			"register the routes first, and give their prefix as Config.BaseURL", cfg.BaseURL)
	}
	e.Pre(c.middleware)
	return nil
}

func logMismatch(m Mismatch) {
	slog.Error("speccheck: an error answer does not match the spec",
		"method", m.Method, "path", m.Path, "status", m.Status, "error", m.Err)
}
