package echo5plugin

import (
	"errors"
	"net/http"

	"github.com/labstack/echo/v5"

	"github.com/oapi-idempotency/oapi-idempotency/internal/engine"
	"github.com/oapi-idempotency/oapi-idempotency/plugin/idem"
)

// adapter implements [engine.Adapter].
type adapter struct{}

func (adapter) Request(c *echo.Context) *http.Request       { return c.Request() }
func (adapter) SetRequest(c *echo.Context, r *http.Request) { c.SetRequest(r) }
func (adapter) Writer(c *echo.Context) http.ResponseWriter  { return c.Response() }

func (adapter) Run(c *echo.Context, next func(*echo.Context) error, rec *engine.Recorder) error {
	defer c.SetResponse(c.Response())
	// Without a Response of its own, echo.UnwrapResponse would reach the client's.
	inner := echo.NewResponse(rec, c.Logger())
	inner.Status = http.StatusOK
	c.SetResponse(inner)

	err := next(c)
	if err != nil {
		rec.Failed(err, func(timedOut bool) {
			answer := err
			if timedOut && echo.StatusCode(err) == 0 {
				answer = echo.ErrServiceUnavailable.Wrap(err) // as middleware.ContextTimeout would
			}
			c.Echo().HTTPErrorHandler(c, answer)
		})
	}
	return err
}

// seal makes c's response ignore further writes. Echo calls the error handler
// once more, and not every one checks whether the response has been sent.
func seal(c *echo.Context) {
	sealed := echo.NewResponse(engine.Discard(c.Response().Header()), c.Logger())
	if sent, err := echo.UnwrapResponse(c.Response()); err == nil {
		sealed.Status, sealed.Size = sent.Status, sent.Size
	}
	sealed.Committed = true
	c.SetResponse(sealed)
}

// forEcho turns an [idem.Error] into Echo's kind. One of those that it wraps, such
// as BodyLimit's, knows better.
func forEcho(err error) error {
	ours, ok := errors.AsType[*idem.Error](err)
	if !ok || echo.StatusCode(err) != 0 {
		return err
	}
	return echo.NewHTTPError(engine.Public(ours)).Wrap(ours.Err)
}
