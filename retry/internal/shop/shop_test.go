package shop_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/oapi-idempotency/oapi-idempotency/plugin"
	"github.com/oapi-idempotency/oapi-idempotency/retry"
	"github.com/oapi-idempotency/oapi-idempotency/retry/internal/shop"
	"github.com/oapi-idempotency/oapi-idempotency/store"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// quick keeps the waits between tries short.
var quick = retry.Config{InitialInterval: time.Millisecond, MaxInterval: 5 * time.Millisecond}

type doerFunc func(*http.Request) (*http.Response, error)

func (f doerFunc) Do(req *http.Request) (*http.Response, error) { return f(req) }

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func header(name, value string) shop.RequestEditorFn {
	return func(_ context.Context, req *http.Request) error {
		req.Header.Set(name, value)
		return nil
	}
}

// A run is what a handler was called with.
type run struct{ key, body string }

// A shopServer is the generated server behind the real plugin. One function
// answers all its operations, given the number of the run from 1.
type shopServer struct {
	*httptest.Server
	respond func(c echo.Context, n int, r run) error

	mu  sync.Mutex
	ran []run
}

func openShop(t *testing.T, records store.Store, routes plugin.Routes, respond func(echo.Context, int, run) error) *shopServer {
	t.Helper()
	p, err := plugin.New(plugin.Config{Store: records, Scope: plugin.SingleTenant})
	require.NoError(t, err)
	s, e := &shopServer{respond: respond}, echo.New()
	require.NoError(t, shop.RegisterIdempotentHandlers(e, s, p, routes))
	s.Server = httptest.NewServer(e)
	t.Cleanup(func() {
		s.Close()
		assert.NoError(t, p.Shutdown(context.WithoutCancel(t.Context())))
	})
	return s
}

func (s *shopServer) runs() []run {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.ran)
}

func (s *shopServer) handle(c echo.Context, key string) error {
	body, err := io.ReadAll(c.Request().Body)
	if err != nil {
		return err
	}
	r := run{key, string(body)}
	s.mu.Lock()
	s.ran = append(s.ran, r)
	n := len(s.ran)
	s.mu.Unlock()
	return s.respond(c, n, r)
}

func (s *shopServer) CreateOrder(c echo.Context) error {
	return s.handle(c, c.Request().Header.Get("Idempotency-Key"))
}

func (s *shopServer) SearchOrders(c echo.Context) error { return s.CreateOrder(c) }

func (s *shopServer) PayOrder(c echo.Context, _ string, params shop.PayOrderParams) error {
	return s.handle(c, params.PayKey.String())
}

func (s *shopServer) CancelOrder(c echo.Context, _ string, params shop.CancelOrderParams) error {
	return s.handle(c, params.IdempotencyKey)
}

func (s *shopServer) CreateCoupon(c echo.Context, _ shop.CreateCouponParams) error {
	return s.CreateOrder(c)
}

func (s *shopServer) CreateReceipt(c echo.Context) error { return s.CreateOrder(c) }

func (s *shopServer) CreateRefund(c echo.Context) error { return s.handle(c, "") }

func (s *shopServer) CreateTransfer(c echo.Context) error { return s.CreateOrder(c) }

func (s *shopServer) CreateQuote(c echo.Context) error { return s.CreateOrder(c) }

// statuses answers each run with the next status, and repeats the last.
func statuses(list ...int) func(echo.Context, int, run) error {
	return func(c echo.Context, n int, _ run) error {
		return c.JSON(list[min(n, len(list))-1], n)
	}
}

func shopClient(t *testing.T, url string, opts ...shop.ClientOption) *shop.ClientWithResponses {
	t.Helper()
	client, err := shop.NewIdempotentClient(url, quick, opts...)
	require.NoError(t, err)
	return client
}

var tea = shop.Order{Item: "tea"}
