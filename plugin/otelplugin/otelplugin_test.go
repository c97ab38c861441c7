package otelplugin_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/labstack/echo/v4"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/oapi-idempotency/oapi-idempotency/plugin"
	"github.com/oapi-idempotency/oapi-idempotency/plugin/otelplugin"
	"github.com/oapi-idempotency/oapi-idempotency/policy"
	"github.com/oapi-idempotency/oapi-idempotency/store"
	"github.com/oapi-idempotency/oapi-idempotency/store/memstore"
)

func ExampleInstrument() {
	records := memstore.New()

	cfg := plugin.Config{Store: records, Scope: plugin.SingleTenant}
	if err := otelplugin.Instrument(&cfg, otelplugin.Config{}); err != nil { // the global providers
		log.Fatal(err)
	}
	p, err := plugin.New(cfg)

	fmt.Println(p != nil, err)
	// Output: true <nil>
}

// An unreleasingStore fails every release.
type unreleasingStore struct{ store.Store }

func (unreleasingStore) Release(context.Context, store.Attempt) error { return errors.New("away") }

func TestTelemetry(t *testing.T) {
	reader, spans := sdkmetric.NewManualReader(), tracetest.NewSpanRecorder()
	cfg := plugin.Config{Store: unreleasingStore{memstore.New()}, Scope: plugin.SingleTenant, Logger: slog.New(slog.DiscardHandler)}
	require.NoError(t, otelplugin.Instrument(&cfg, otelplugin.Config{
		MeterProvider:  sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)),
		TracerProvider: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)),
	}))
	p, err := plugin.New(cfg)
	require.NoError(t, err)
	e := echo.New()
	var inHandler trace.SpanContext
	marked := []policy.Operation{{ID: "pay", Method: http.MethodPost, Route: "/:how", Policy: policy.Default.Policy()}}
	require.NoError(t, p.Register(e, plugin.Routes{}, marked, func(e *echo.Echo) {
		e.POST("/:how", func(c echo.Context) error {
			inHandler = trace.SpanContextFromContext(c.Request().Context())
			if c.Param("how") == "badly" {
				return echo.ErrBadGateway
			}
			return nil
		})
	}))
	post := func(path, key string) {
		r := httptest.NewRequest(http.MethodPost, path, nil)
		r.Header.Set("Idempotency-Key", key)
		e.ServeHTTP(httptest.NewRecorder(), r)
	}

	post("/well", "secret")
	ended := spans.Ended()
	require.Len(t, ended, 3)
	for i, name := range []string{"idempotency.store claim", "idempotency.store save"} {
		require.Equal(t, name, ended[i].Name())
		require.Equal(t, inHandler.SpanID(), ended[i].Parent().SpanID())
	}
	require.Equal(t, "idempotency pay", ended[2].Name())
	require.Equal(t, []attribute.KeyValue{
		attribute.String("idempotency.operation", "pay"), attribute.String("idempotency.outcome", "stored"),
	}, ended[2].Attributes())

	post("/well", "secret")
	post("/well", "secret")
	post("/badly", "secret")
	post("/well", "")
	post("/badly", "other")
	got := collect(t, reader)
	require.Positive(t, got["idempotency.store.duration release error"])
	delete(got, "idempotency.store.duration release error")
	require.Equal(t, map[string]int64{
		"idempotency.requests pay stored": 1, "idempotency.requests pay replayed": 2, "idempotency.requests pay reused": 1,
		"idempotency.requests pay unprotected": 1, "idempotency.requests pay released": 1,
		"idempotency.store.duration claim ok": 5, "idempotency.store.duration save ok": 1,
		"idempotency.backlog": 1,
	}, got)

	over, cancel := context.WithCancel(t.Context())
	cancel()
	require.Error(t, p.Shutdown(over))
	got = collect(t, reader)
	require.EqualValues(t, 0, got["idempotency.backlog"])
	require.EqualValues(t, 1, got["idempotency.dropped_writes pay"])
}

// collect returns each series' value or count, by its name and attribute values.
func collect(t *testing.T, reader sdkmetric.Reader) map[string]int64 {
	var all metricdata.ResourceMetrics
	require.NoError(t, reader.Collect(t.Context(), &all))
	series := map[string]int64{}
	put := func(name string, attributes attribute.Set, n int64) {
		for _, a := range attributes.ToSlice() {
			name += " " + a.Value.AsString()
		}
		series[name] = n
	}
	for _, m := range all.ScopeMetrics[0].Metrics {
		switch data := m.Data.(type) {
		case metricdata.Sum[int64]:
			for _, point := range data.DataPoints {
				put(m.Name, point.Attributes, point.Value)
			}
		case metricdata.Histogram[float64]:
			for _, point := range data.DataPoints {
				put(m.Name, point.Attributes, int64(point.Count))
			}
		}
	}
	return series
}

func TestInstrumentNeedsAStore(t *testing.T) {
	require.ErrorContains(t, otelplugin.Instrument(&plugin.Config{}, otelplugin.Config{}), "Store")
}
