package plugin

import (
	"errors"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/oapi-idempotency/oapi-idempotency/internal/engine"
	"github.com/oapi-idempotency/oapi-idempotency/plugin/idem"
)

// adapter implements [engine.Adapter].
type adapter struct{}

func (adapter) Request(c echo.Context) *http.Request       { return c.Request() }
func (adapter) SetRequest(c echo.Context, r *http.Request) { c.SetRequest(r) }
func (adapter) Writer(c echo.Context) http.ResponseWriter  { return c.Response() }

func (adapter) Run(c echo.Context, next func(echo.Context) error, rec *engine.Recorder) error {
	defer c.SetResponse(c.Response())
	// A Response of its own keeps what outer middleware's hooks do for each request
	// out of the record.
	inner := echo.NewResponse(rec, c.Echo())
	inner.Status = http.StatusOK
	c.SetResponse(inner)

	err := next(c)
	if err != nil {
		rec.Failed(err, func(timedOut bool) {
			answer := err
			if _, chosen := errors.AsType[*echo.HTTPError](err); timedOut && !chosen {
				answer = echo.ErrServiceUnavailable.WithInternal(err) // as middleware.ContextTimeout would
			}
			inner.Committed = false // Echo sets it for a 1xx too
			c.Error(answer)
		})
	}
	return err
}

// seal makes c's response ignore further writes. Echo calls the error handler
// once more, and not every one checks whether the response has been sent.
func seal(c echo.Context) {
	sent := c.Response()
	sealed := echo.NewResponse(engine.Discard(sent.Header()), c.Echo())
	sealed.Status, sealed.Size, sealed.Committed = sent.Status, sent.Size, true
	c.SetResponse(sealed)
}

// forEcho turns an [idem.Error] into Echo's kind. One of those that it wraps, such
// as BodyLimit's, knows better.
func forEcho(err error) error {
	ours, ok := errors.AsType[*idem.Error](err)
	if !ok {
		return err
	}
	if own, ok := errors.AsType[*echo.HTTPError](err); ok {
		return own
	}
	status, message := engine.Public(ours)
	return echo.NewHTTPError(status, message).SetInternal(ours.Err)
}
