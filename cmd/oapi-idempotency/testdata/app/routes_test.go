package app

import (
	"net/http"
	"strings"
	"testing"

	"github.com/labstack/echo/v4"
	"github.com/oapi-idempotency/oapi-idempotency/plugin"
	"github.com/oapi-idempotency/oapi-idempotency/retry"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"app/routes"
)

func TestServerAndClientAgreeOnWhatIsMarked(t *testing.T) {
	url := serve(t, func(e *echo.Echo, p *plugin.Plugin) error {
		return routes.RegisterIdempotentHandlers(e, nil, p, instead(func(c echo.Context) error {
			c.Response().Header().Set("Got-Key", c.Request().Header.Get(key))
			return c.NoContent(204)
		}))
	})
	c, err := routes.NewIdempotentClient(url, retry.Config{})
	require.NoError(t, err)

	for request, marked := range map[string]bool{
		"POST /": true, "PUT /no-id": true, "POST /no-id": false, "PATCH /digit/": true, "DELETE /unicode": true,
		"POST /jobs:run": true, "POST /jobs:list": false, "POST /jobs/7": true, "POST /jobs/search": false,
		"POST /jobs/7:cancel": true, "POST /jobs/7:peek": false, "PUT /files/7/.txt": true,
		"POST /alias": true, "POST /component": true, "POST /external": true, "POST /external-key": true,
	} {
		method, path, _ := strings.Cut(request, " ")
		send(t, method, url+path, "", key, request)
		second := send(t, method, url+path, "", key, request)
		assert.Equal(t, 204, second.status, request)
		assert.Equal(t, marked, second.header.Get("Idempotent-Replay") == "true", "the server protects %s", request)

		req, err := http.NewRequest(method, url+path, nil)
		require.NoError(t, err)
		resp, err := c.ClientInterface.(*routes.Caller).Client.Do(req)
		require.NoError(t, err)
		resp.Body.Close()
		assert.Equal(t, marked, resp.Header.Get("Got-Key") != "", "the client gives %s a key", request)
	}
	assert.Contains(t, send(t, "POST", url+"/external-key", "").body, "idempotency_key_required")
	assert.Contains(t, send(t, "POST", url+"/external-key", "", key, "ab").body, "idempotency_key_invalid")
	assert.Equal(t, 404, send(t, "POST", url+"/dropped", "").status)
}
