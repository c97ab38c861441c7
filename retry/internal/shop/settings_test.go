package shop_test

import (
	"context"
	"io"
	"net/http"
	"testing"

	"github.com/labstack/echo/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/plugin"
	"github.com/oapi-idempotency/oapi-idempotency/retry"
	"github.com/oapi-idempotency/oapi-idempotency/retry/internal/shop"
	"github.com/oapi-idempotency/oapi-idempotency/store/memstore"
)

func TestKeyInTheBody(t *testing.T) {
	server := openShop(t, memstore.New(), plugin.Routes{}, statuses(201))
	type refund func(*shop.ClientWithResponses, context.Context, shop.Refund, ...shop.RequestEditorFn) (*shop.CreateRefundResponse, error)
	for name, send := range map[string]refund{
		"JSON": (*shop.ClientWithResponses).CreateRefundWithResponse,
		"form": (*shop.ClientWithResponses).CreateRefundWithFormdataBodyWithResponse,
	} {
		for _, own := range []string{"", "the caller's " + name} {
			before := len(server.runs())
			var call retry.Call
			client := shopClient(t, front(t, server.loseAnswer, server.serve))
			resp, err := send(client, t.Context(), shop.Refund{IdempotencyKey: own, Amount: 5}, retry.Observe(&call))
			require.NoError(t, err, name)
			assert.Equal(t, http.StatusCreated, resp.StatusCode())
			assert.True(t, call.Replayed)
			assert.Len(t, server.runs(), before+1)
			if own != "" {
				assert.Equal(t, own, call.Key)
			}
		}
	}
}

// A rejection that frees the key is never replayed, so nothing shows whose it is.
func TestRejectionThatFreesTheKey(t *testing.T) {
	validate := func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			if c.Request().Header.Get("Account") == "" {
				return c.String(http.StatusBadRequest, "no account")
			}
			return next(c)
		}
	}
	server := openShop(t, memstore.New(), plugin.Routes{After: []echo.MiddlewareFunc{validate}}, statuses(201))
	resp, err := shopClient(t, server.URL).CreateTransferWithResponse(t.Context())
	require.NoError(t, err)
	assert.Equal(t, http.StatusBadRequest, resp.StatusCode())

	client := shopClient(t, front(t, hangUp, server.serve))
	_, err = client.CreateTransferWithResponse(t.Context())
	require.ErrorIs(t, err, retry.ErrOutcomeUnknown)
	var failure *retry.Error
	require.ErrorAs(t, err, &failure)
	said, err := io.ReadAll(failure.Last.Body)
	require.NoError(t, err)
	assert.Equal(t, "no account", string(said))

	resp, err = client.CreateTransferWithResponse(t.Context(), header("Account", "a"), retry.Key(failure.Key))
	require.NoError(t, err)
	assert.Equal(t, http.StatusCreated, resp.StatusCode(), "the corrected request runs under the same key")
	assert.Len(t, server.runs(), 1)
}
