package plugin_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/labstack/echo/v4"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/plugin"
	"github.com/oapi-idempotency/oapi-idempotency/policy"
	"github.com/oapi-idempotency/oapi-idempotency/store/memstore"
)

func created(c echo.Context) error { return c.JSON(http.StatusCreated, echo.Map{"id": "ch_1"}) }

func newPlugin(t *testing.T) *plugin.Plugin {
	p, err := plugin.New(plugin.Config{Store: memstore.New(), Scope: plugin.SingleTenant})
	require.NoError(t, err)
	return p
}

func TestNewNamesWhatIsWrong(t *testing.T) {
	for want, cfg := range map[string]plugin.Config{
		"Config.Store":            {Scope: plugin.SingleTenant},
		"Config.Scope":            {Store: memstore.New()},
		"Config.MaxBacklog":       {Store: memstore.New(), Scope: plugin.SingleTenant, MaxBacklog: -1},
		"Config.MaxBufferedBytes": {Store: memstore.New(), Scope: plugin.SingleTenant, MaxBufferedBytes: -1},
		"Config.MaxWaiters":       {Store: memstore.New(), Scope: plugin.SingleTenant, MaxWaiters: -1},
	} {
		_, err := plugin.New(cfg)
		require.ErrorContains(t, err, want)
	}
}

func TestMiddlewareOrderUnderAGroupAndABaseURL(t *testing.T) {
	var order []string
	note := func(name string) []echo.MiddlewareFunc {
		return []echo.MiddlewareFunc{func(next echo.HandlerFunc) echo.HandlerFunc {
			return func(c echo.Context) error {
				order = append(order, name)
				return next(c)
			}
		}}
	}
	e := echo.New()
	require.NoError(t, newPlugin(t).Register(
		e.Group("/api", note("group")...),
		plugin.Routes{BaseURL: "/v1", Before: note("before"), After: note("after")},
		[]policy.Operation{{Method: http.MethodPut, Route: "/marked", Policy: policy.Default.Policy()}, {Method: http.MethodGet}},
		func(e *echo.Echo) {
			e.PUT("/v1/marked", created, note("own")...)
			e.Add("REPORT", "/v1/unmarked", created)
		},
	))
	send := func(method, path string) []string {
		order = nil
		r, w := httptest.NewRequest(method, path, nil), httptest.NewRecorder()
		r.Header.Set("Idempotency-Key", "k")
		e.ServeHTTP(w, r)
		require.Equal(t, http.StatusCreated, w.Code)
		return order
	}
	require.Equal(t, []string{"group", "before", "own", "after"}, send(http.MethodPut, "/api/v1/marked"))
	require.Equal(t, []string{"group", "before", "own"}, send(http.MethodPut, "/api/v1/marked"))
	require.Equal(t, []string{"group", "before", "after"}, send("REPORT", "/api/v1/unmarked"))
}

func TestAMarkedOperationNeverEndsUpBare(t *testing.T) {
	good := policy.Operation{Method: http.MethodPost, Route: "/a", Policy: policy.Default.Policy()}
	for want, operations := range map[string][]policy.Operation{
		`no route for the marked operations ["PUT /a"]`: {good, {Method: http.MethodPut, Route: "/a", Policy: good.Policy}},
		"the policy of POST /a: Header is empty":        {{Method: http.MethodPost, Route: "/a", Policy: &policy.Policy{}}},
		"two marked operations are POST /a":             {good, good},
	} {
		e := echo.New()
		require.ErrorContains(t, newPlugin(t).Register(e, plugin.Routes{}, operations, func(e *echo.Echo) { e.POST("/a", created) }), want)
		require.Empty(t, e.Routes())
	}
	var missing *plugin.Plugin
	require.ErrorContains(t, missing.Register(echo.New(), plugin.Routes{}, nil, nil), "plugin.New")
}

func TestARouterWithoutAddRefusesAnUncommonMethod(t *testing.T) {
	err := newPlugin(t).Register(struct{ plugin.Router }{echo.New()}, plugin.Routes{}, nil, func(e *echo.Echo) { e.Add("REPORT", "/a", created) })
	require.ErrorContains(t, err, "the router refuses REPORT /a: it has no method Add")
}
