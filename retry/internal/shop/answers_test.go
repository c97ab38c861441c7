package shop_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/labstack/echo/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/plugin"
	"github.com/oapi-idempotency/oapi-idempotency/retry"
	"github.com/oapi-idempotency/oapi-idempotency/retry/internal/shop"
	"github.com/oapi-idempotency/oapi-idempotency/store/memstore"
)

// front serves each request with the next of its handlers, and repeats the last.
func front(t *testing.T, handlers ...http.HandlerFunc) (url string) {
	t.Helper()
	var n atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handlers[min(int(n.Add(1)), len(handlers))-1](w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func (s *shopServer) serve(w http.ResponseWriter, r *http.Request) { s.Config.Handler.ServeHTTP(w, r) }

func (s *shopServer) loseAnswer(w http.ResponseWriter, r *http.Request) {
	s.serve(httptest.NewRecorder(), r)
	hangUp(w, r)
}

func TestHandlerThatRedirects(t *testing.T) {
	for _, redirect := range []int{301, 302, 303, 307, 308} {
		for _, target := range []int{200, 403} {
			page := front(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(target) })
			server := openShop(t, memstore.New(), plugin.Routes{}, func(c echo.Context, _ int, _ run) error {
				return c.Redirect(redirect, page)
			})
			resp, err := shopClient(t, server.URL).CreateOrderWithResponse(t.Context(), tea)
			if target == http.StatusOK && redirect < http.StatusTemporaryRedirect {
				require.NoError(t, err, redirect)
				assert.Equal(t, target, resp.StatusCode())
			} else {
				require.ErrorIs(t, err, retry.ErrOutcomeUnknown, redirect)
			}
			assert.Len(t, server.runs(), 1)
		}
	}
}

func portal(w http.ResponseWriter, _ *http.Request) {
	_, _ = w.Write([]byte("<!DOCTYPE html><title>Sign in to use this network</title>"))
}

func TestPageIsASuccessOnlyByTheSpecOrAsAReplay(t *testing.T) {
	client := shopClient(t, front(t, portal))
	_, err := client.CreateOrderWithResponse(t.Context(), tea)
	require.ErrorContains(t, err, "200 OK with an HTML page")

	_, err = client.CreateReceiptWithResponse(t.Context())
	require.NoError(t, err, "the spec declares a page")

	server := openShop(t, memstore.New(), plugin.Routes{}, func(c echo.Context, _ int, _ run) error {
		return c.HTML(http.StatusOK, "<p>Thanks")
	})
	resp, err := shopClient(t, server.URL).CreateOrderWithResponse(t.Context(), tea)
	require.NoError(t, err, "the spec is silent, but the page is the handler's")
	assert.Equal(t, "<p>Thanks", string(resp.Body))
	assert.Len(t, server.runs(), 1)
}

func TestEditorThatChangesThePath(t *testing.T) {
	server := openShop(t, memstore.New(), plugin.Routes{BaseURL: "/eu"}, statuses(429, 201, 503))
	client := shopClient(t, server.URL, shop.WithRequestEditorFn(func(ctx context.Context, req *http.Request) error {
		*req = *req.Clone(ctx)
		req.URL.Path = "/eu" + req.URL.Path
		return nil
	}))
	resp, err := client.CreateOrderWithResponse(t.Context(), tea, retry.Key("k"))
	require.NoError(t, err)
	assert.Equal(t, http.StatusCreated, resp.StatusCode())
	require.Len(t, server.runs(), 2)
	assert.Equal(t, "k", server.runs()[1].key)

	_, err = client.SearchOrdersWithResponse(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []run{{}}, server.runs()[2:], "an unmarked operation stays so")
}

func TestKeyFitsTheDeclaredPattern(t *testing.T) {
	server := openShop(t, memstore.New(), plugin.Routes{}, statuses(201))
	_, err := shopClient(t, server.URL).CreateCouponWithResponse(t.Context(), nil)
	require.NoError(t, err)
	assert.Regexp(t, `^[A-Za-z0-9_]{32,}$`, server.runs()[0].key)
}

func TestBusinessConflictWithoutACodeUnderTheDraft(t *testing.T) {
	server := openShop(t, memstore.New(), plugin.Routes{}, statuses(409))
	resp, err := shopClient(t, server.URL).CreateQuoteWithResponse(t.Context())
	require.NoError(t, err)
	assert.Equal(t, http.StatusConflict, resp.StatusCode())
	assert.Len(t, server.runs(), 1)
}
