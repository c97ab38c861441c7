package app

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/labstack/echo/v4"
	"github.com/oapi-idempotency/oapi-idempotency/plugin"
	"github.com/oapi-idempotency/oapi-idempotency/store/memstore"
	"github.com/stretchr/testify/require"
)

// serve returns the URL of a server whose requests have the ids 1, 2, and so on.
func serve(t *testing.T, register func(*echo.Echo, *plugin.Plugin) error) string {
	p, err := plugin.New(plugin.Config{Store: memstore.New(), Scope: plugin.SingleTenant})
	require.NoError(t, err)
	e := echo.New()
	var ids atomic.Int64
	e.Use(func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			id := fmt.Sprint(ids.Add(1))
			c.Response().Header().Set("Request-Id", id)
			c.Response().Header().Set("X-Request-Id", id)
			return next(c)
		}
	})
	require.NoError(t, register(e, p))
	s := httptest.NewServer(e)
	t.Cleanup(s.Close)
	return s.URL
}

// instead answers with handler in place of every operation's own.
func instead(handler echo.HandlerFunc) plugin.Routes {
	return plugin.Routes{After: []echo.MiddlewareFunc{func(echo.HandlerFunc) echo.HandlerFunc { return handler }}}
}

type answer struct {
	status int
	header http.Header
	body   string
}

// send sends JSON, with the headers given as names and values in turn.
func send(t *testing.T, method, url, body string, headers ...string) answer {
	req, err := http.NewRequest(method, url, strings.NewReader(body))
	require.NoError(t, err)
	req.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := http.DefaultClient.Do(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	return answer{resp.StatusCode, resp.Header, string(text)}
}

const key = "Idempotency-Key"
