package shop_test

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/labstack/echo/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/plugin"
	"github.com/oapi-idempotency/oapi-idempotency/retry"
	"github.com/oapi-idempotency/oapi-idempotency/retry/internal/shop"
	"github.com/oapi-idempotency/oapi-idempotency/store/memstore"
)

func TestHandlerThatFailsAfterItsEffect(t *testing.T) {
	for _, status := range []int{500, 502, 503} {
		server := openShop(t, memstore.New(), plugin.Routes{}, statuses(status))
		client := shopClient(t, server.URL)
		_, err := client.CreateOrderWithResponse(t.Context(), tea)
		require.ErrorIs(t, err, retry.ErrOutcomeUnknown)
		_, err = client.CreateTransferWithResponse(t.Context()) // whose profile stores the failure
		require.ErrorIs(t, err, retry.ErrOutcomeUnknown)
		assert.Len(t, server.runs(), 2, "one for each call")
	}
}

func TestJobThatIsDeliveredAgainToAnotherProcess(t *testing.T) {
	server := openShop(t, memstore.New(), plugin.Routes{}, statuses(201))
	gateway := front(t, server.serve, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })
	_, err := shopClient(t, gateway).CreateOrderWithResponse(t.Context(), tea, retry.Key("job 1"))
	require.NoError(t, err)
	_, err = shopClient(t, gateway).CreateOrderWithResponse(t.Context(), tea, retry.Key("job 1"))
	require.ErrorIs(t, err, retry.ErrOutcomeUnknown)
}

func TestOneKeyForAllCallsIsRefused(t *testing.T) {
	for _, key := range []shop.RequestEditorFn{retry.Key("k"), retry.Resume("k")} { //nolint:staticcheck // it must go on working
		_, err := shop.NewIdempotentClient("http://api.invalid", quick, shop.WithRequestEditorFn(header("A", "b")), shop.WithRequestEditorFn(key))
		require.ErrorContains(t, err, "pass it to one call")
	}
}

func TestTryThatTimesOutWaitsThroughInFlightForTheReplay(t *testing.T) {
	turnedAway := make(chan struct{})
	server := openShop(t, memstore.New(), plugin.Routes{}, func(c echo.Context, n int, _ run) error {
		<-turnedAway
		return c.JSON(http.StatusCreated, n)
	})
	impatient, finish := &http.Client{Timeout: 300 * time.Millisecond}, sync.OnceFunc(func() { close(turnedAway) })
	defer finish()
	client := shopClient(t, server.URL, shop.WithHTTPClient(doerFunc(func(req *http.Request) (*http.Response, error) {
		resp, err := impatient.Do(req)
		if err == nil && resp.StatusCode == http.StatusConflict {
			resp.Header.Del("Retry-After") // which is a whole second
			finish()
		}
		return resp, err
	})))

	var call retry.Call
	resp, err := client.CreateTransferWithResponse(t.Context(), retry.Observe(&call))
	require.NoError(t, err)
	assert.Equal(t, http.StatusCreated, resp.StatusCode())
	assert.True(t, call.Replayed)
	assert.GreaterOrEqual(t, call.Tries, 3)
	assert.Len(t, server.runs(), 1)
}

func TestRequiredKeyLeftAtItsZeroValue(t *testing.T) {
	server := openShop(t, memstore.New(), plugin.Routes{}, statuses(200))
	client := shopClient(t, server.URL)
	pay, cancel := new(shop.PayOrderParams), new(shop.CancelOrderParams)
	for _, pay := range []*shop.PayOrderParams{pay, pay, nil} {
		_, err := client.PayOrderWithResponse(t.Context(), "1", pay)
		require.NoError(t, err)
	}
	for _, cancel := range []*shop.CancelOrderParams{cancel, cancel, nil} {
		_, err := client.CancelOrderWithResponse(t.Context(), "1", cancel)
		require.NoError(t, err)
	}

	require.Len(t, server.runs(), 6, "the server accepted each key")
	seen := map[string]bool{"": true, uuid.Nil.String(): true}
	for _, r := range server.runs() {
		assert.False(t, seen[r.key], r.key)
		seen[r.key] = true
	}
	assert.Zero(t, *pay, "the caller's struct is left for the next call")
}

func TestKeyInTheDeclaredParameter(t *testing.T) {
	server := openShop(t, memstore.New(), plugin.Routes{}, statuses(200))
	client, key := shopClient(t, server.URL), uuid.New()
	var call retry.Call
	_, err := client.PayOrderWithResponse(t.Context(), "a/b c", &shop.PayOrderParams{PayKey: key}, retry.Observe(&call))
	require.NoError(t, err)
	assert.Equal(t, retry.Call{Key: key.String(), Tries: 1}, call)

	_, err = client.PayOrderWithResponse(t.Context(), "a/b c", nil, retry.Key(key.String()), retry.Observe(&call))
	require.NoError(t, err)
	assert.Equal(t, retry.Call{Key: key.String(), Tries: 1, Replayed: true}, call)
}

func TestAnswerThatThePluginCouldNotKeep(t *testing.T) {
	server := openShop(t, memstore.New(), plugin.Routes{}, func(c echo.Context, _ int, _ run) error {
		return c.String(http.StatusOK, "more than four bytes")
	})
	client, params := shopClient(t, server.URL), &shop.CancelOrderParams{IdempotencyKey: "k"}
	_, err := client.CancelOrderWithResponse(t.Context(), "1", params)
	require.NoError(t, err)

	_, err = client.CancelOrderWithResponse(t.Context(), "1", params)
	require.ErrorIs(t, err, retry.ErrOutcomeUnknown)
	var failure *retry.Error
	require.ErrorAs(t, err, &failure)
	assert.Equal(t, "cancelOrder", failure.Operation)
	assert.Equal(t, retry.Call{Key: "k", Tries: 1}, failure.Call)
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func TestOptionsOfOapiCodegen(t *testing.T) {
	server := openShop(t, memstore.New(), plugin.Routes{BaseURL: "/api/v2"}, statuses(429, 201))
	var edits int
	var sent []string
	own := &http.Client{Transport: transportFunc(func(req *http.Request) (*http.Response, error) {
		sent = append(sent, req.Header.Get("Authorization")+" "+req.Header.Get("Trace")+" "+req.Header.Get("Idempotency-Key"))
		return server.Client().Transport.RoundTrip(req)
	})}
	client := shopClient(t, "", shop.WithBaseURL(server.URL+"/api/v2"), shop.WithHTTPClient(own),
		shop.WithRequestEditorFn(func(_ context.Context, req *http.Request) error {
			edits++
			req.Header.Add("Authorization", "token")
			return nil
		}))

	resp, err := client.CreateOrder(t.Context(), tea, retry.Key("k"), header("Trace", "t1"))
	require.NoError(t, err)
	require.NoError(t, resp.Body.Close())
	assert.Equal(t, http.StatusCreated, resp.StatusCode)
	assert.Equal(t, []string{"token t1 k", "token t1 k"}, sent)
	assert.Equal(t, 1, edits, "editors run once a call")

	refused := errors.New("no token")
	_, err = client.CreateOrderWithResponse(t.Context(), tea, func(context.Context, *http.Request) error { return refused })
	require.ErrorIs(t, err, refused)
	assert.Len(t, sent, 2)
}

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
