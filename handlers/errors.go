package handlers

import (
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/oapi-idempotency/oapi-idempotency/gen"
)

// A problem is an error that the caller is told about.
type problem struct {
	status        int
	code, message string
}

func (p *problem) Error() string { return p.message }

func invalid(message string) error {
	return &problem{http.StatusBadRequest, "invalid_request", message}
}

// found turns a query's lack of rows into a 404. Other callers' rows are not found
// either, so that nobody learns which ids exist.
func found(what string, err error) error {
	if errors.Is(err, sql.ErrNoRows) {
		return &problem{http.StatusNotFound, "not_found", "No such " + what}
	}
	return err
}

// renderError answers every error, Echo's too, in the nested envelope.
func renderError(err error, c echo.Context) {
	if c.Response().Committed {
		return
	}
	p, id := asProblem(err), c.Response().Header().Get(requestIDHeader)
	if p.status >= http.StatusInternalServerError {
		slog.ErrorContext(c.Request().Context(), "a request failed", "request_id", id, "route", c.Path(), "error", err)
	}
	detail := gen.ErrorDetail{Type: errorType(p.status), Code: p.code, Message: p.message}
	if strings.HasPrefix(c.Request().URL.Path, "/v1/") {
		detail.RequestId = &id // the aeses envelope has it, and the repass one does not
	}
	_ = c.JSON(p.status, gen.Error{Error: detail}) // fails only if the client has left
}

// asProblem tells the caller nothing of a failure that is not the caller's.
func asProblem(err error) *problem {
	if p, ok := errors.AsType[*problem](err); ok {
		return p
	}
	e, ok := errors.AsType[*echo.HTTPError](err)
	if !ok || e.Code >= http.StatusInternalServerError {
		return &problem{http.StatusInternalServerError, "internal_error", "The server failed to handle the request"}
	}
	code := "invalid_request"
	if e.Code != http.StatusBadRequest {
		code = strings.ReplaceAll(strings.ToLower(http.StatusText(e.Code)), " ", "_")
	}
	return &problem{e.Code, code, fmt.Sprint(e.Message)}
}

func errorType(status int) gen.ErrorType {
	switch status {
	case http.StatusUnauthorized:
		return gen.AuthenticationError
	case http.StatusPaymentRequired:
		return gen.PaymentError
	case http.StatusInternalServerError:
		return gen.ApiError
	}
	return gen.InvalidRequestError
}
