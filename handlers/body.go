package handlers

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/labstack/echo/v4"
)

const (
	// maxBody is the plugin's maxRequestBytes, for the requests that have no key.
	maxBody = 10 << 20
	// maxTokens bounds what the validator decodes: a body of tiny values would
	// take some thirty times its size in memory.
	maxTokens = 100_000
)

// screenBody refuses what the validator would let by: a body of any size, and
// JSON that two readers could take differently.
func screenBody(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		req := c.Request()
		body, err := io.ReadAll(http.MaxBytesReader(c.Response().Writer, req.Body, maxBody))
		if _, over := errors.AsType[*http.MaxBytesError](err); over {
			return tooLarge("The body is larger than 10 MiB")
		} else if err != nil {
			return invalid("The body could not be read")
		}
		if len(body) > 0 && strings.HasPrefix(req.Header.Get(echo.HeaderContentType), echo.MIMEApplicationJSON) {
			if err := screenJSON(body); err != nil {
				return err
			}
		}
		req.Body = io.NopCloser(bytes.NewReader(body))
		return next(c)
	}
}

// screenJSON wants one value, in UTF-8, with no name twice in an object.
func screenJSON(body []byte) error {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(body))
	for range maxTokens {
		_, err := decoder.ReadToken()
		switch {
		case err != nil:
			return invalid("The body is not valid JSON: " + err.Error())
		case decoder.StackDepth() > 0:
		case len(bytes.TrimSpace(body[decoder.InputOffset():])) > 0:
			return invalid("The body goes on after the end of its JSON")
		default:
			return nil
		}
	}
	return tooLarge("The body has more than 100,000 JSON tokens")
}

func tooLarge(message string) error {
	return &problem{http.StatusRequestEntityTooLarge, "request_too_large", message}
}
