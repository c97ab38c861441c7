package plugin

import (
	"github.com/labstack/echo/v4"

	"github.com/oapi-idempotency/oapi-idempotency/policy"
)

// A Refusal is an error that the plugin answers in the handler's place.
type Refusal struct {
	Failure policy.Failure
	// Error is the status, code, message and envelope that the spec gives it.
	policy.Error
	// RequestID is empty unless earlier middleware set the request id's header.
	RequestID string
}

func (g *guard) refuse(c echo.Context, f policy.Failure) error {
	header := c.Response().Header()
	if f == policy.InFlight || f == policy.Unavailable {
		header.Set(echo.HeaderRetryAfter, "1")
	}
	r := Refusal{Failure: f, Error: g.Answer(f), RequestID: header.Get(g.requestIDHeader)}
	if g.cfg.RenderError != nil {
		return g.cfg.RenderError(c, r)
	}
	body, err := r.Render(r.RequestID)
	if err != nil {
		return err
	}
	header.Set(echo.HeaderContentType, r.Envelope.ContentType) // Blob would keep an earlier one
	return c.Blob(r.Status, r.Envelope.ContentType, body)
}
