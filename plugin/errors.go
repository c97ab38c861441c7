package plugin

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"
)

// fail makes an answer of the error that a handler returned. Echo would do that
// only after all middleware has returned, too late for it to be stored.
func (r *recorder) fail(c echo.Context, err error) {
	if r.answer.Status != 0 || r.hijacked {
		// Inner middleware has rendered the error, or else it cut an answer short.
		rendered := r.answer.Status >= 400 && !r.streaming
		r.broken = r.broken || !rendered && !r.complete() && !r.wholeJSON()
		return
	}
	if _, ok := errors.AsType[*echo.HTTPError](err); !ok && errors.Is(err, context.DeadlineExceeded) && r.request.Context().Err() != nil {
		err = echo.ErrServiceUnavailable.WithInternal(err) // as middleware.ContextTimeout would
	}
	r.inner.Committed = false // Echo sets it for a 1xx too
	c.Error(err)
	r.WriteHeader(http.StatusInternalServerError) // if the error handler wrote nothing
}

// wholeJSON reports whether the body is a JSON document that has its end.
func (r *recorder) wholeJSON() bool {
	return !r.streaming && strings.HasPrefix(r.Header().Get(echo.HeaderContentType), echo.MIMEApplicationJSON) && json.Valid(r.answer.Body)
}

// seal makes c's response ignore further writes. Echo calls the error handler
// once more, and not every one checks whether the response has been sent.
func seal(c echo.Context) {
	sent := c.Response()
	sealed := echo.NewResponse(discard(sent.Header()), c.Echo())
	sealed.Status, sealed.Size, sealed.Committed = sent.Status, sent.Size, true
	c.SetResponse(sealed)
}

// discard is an http.ResponseWriter that has nothing but its header.
type discard http.Header

func (d discard) Header() http.Header       { return http.Header(d) }
func (discard) Write(p []byte) (int, error) { return len(p), nil }
func (discard) WriteHeader(int)             {}
func (discard) Flush()                      {}
