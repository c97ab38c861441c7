package otelidem_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/oapi-idempotency/oapi-idempotency/plugin/httpplugin"
	"github.com/oapi-idempotency/oapi-idempotency/plugin/otelidem"
	"github.com/oapi-idempotency/oapi-idempotency/policy"
	"github.com/oapi-idempotency/oapi-idempotency/store"
	"github.com/oapi-idempotency/oapi-idempotency/store/memstore"
	"github.com/oapi-idempotency/oapi-idempotency/store/sealstore"
	"github.com/oapi-idempotency/oapi-idempotency/store/storetest"
)

// An unreleasingStore fails every release.
type unreleasingStore struct{ store.Store }

func (unreleasingStore) Release(context.Context, store.Attempt) error { return errors.New("away") }

func TestTelemetry(t *testing.T) {
	reader, spans := sdkmetric.NewManualReader(), tracetest.NewSpanRecorder()
	records, observer, err := otelidem.Instrument(unreleasingStore{memstore.New()}, otelidem.Config{
		MeterProvider:  sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)),
		TracerProvider: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)),
	})
	require.NoError(t, err)
	p, err := httpplugin.New(httpplugin.Config{Store: records, Observer: observer, Scope: httpplugin.SingleTenant, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)

	var inHandler trace.SpanContext
	pay := func(w http.ResponseWriter, r *http.Request) {
		inHandler = trace.SpanContextFromContext(r.Context())
		if r.PathValue("how") == "badly" {
			w.WriteHeader(http.StatusTooManyRequests)
		}
	}
	mux := http.NewServeMux()
	require.NoError(t, p.Register(func(_, path string, h http.Handler) { mux.Handle(path, h) }, httpplugin.Routes{},
		[]policy.Operation{{ID: "pay", Method: http.MethodPost, Route: "/{how}", Policy: policy.Default.Policy()}},
		[]httpplugin.Endpoint{{Method: http.MethodPost, Path: "/{how}", Handler: pay}}))
	post := func(path, key string) {
		r := httptest.NewRequest(http.MethodPost, path, nil)
		r.Header.Set("Idempotency-Key", key)
		mux.ServeHTTP(httptest.NewRecorder(), r)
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

type evictingStore struct {
	store.Store
	evicts atomic.Bool
}

func (s *evictingStore) MayEvict() bool { return s.evicts.Load() }

func TestStoresThatMayEvictAreCounted(t *testing.T) {
	const name = "idempotency.store.may_evict"
	reader := sdkmetric.NewManualReader()
	cfg := otelidem.Config{MeterProvider: sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))}
	instrument := func(s store.Store) {
		_, _, err := otelidem.Instrument(s, cfg)
		require.NoError(t, err)
	}
	instrument(memstore.New())
	require.NotContains(t, collect(t, reader), name)

	first, second := &evictingStore{Store: memstore.New()}, &evictingStore{Store: memstore.New()}
	sealed, err := sealstore.New(first, sealstore.Config{Keys: [][]byte{[]byte("use 32 random bytes: not this ..")}})
	require.NoError(t, err)
	instrument(sealed)
	instrument(second)
	require.Contains(t, collect(t, reader), name)
	for _, step := range []struct {
		first, second bool
		want          int64
	}{{true, false, 1}, {false, true, 1}, {true, true, 2}, {false, false, 0}} {
		first.evicts.Store(step.first)
		second.evicts.Store(step.second)
		require.Equal(t, step.want, collect(t, reader)[name], "%+v", step)
	}
}

func TestTheStoreKeepsItsPowers(t *testing.T) {
	records, _, err := otelidem.Instrument(memstore.New(), otelidem.Config{})
	require.NoError(t, err)
	storetest.Run(t, records)
	_, found := store.As[store.Admin](records)
	require.True(t, found)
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
		case metricdata.Gauge[float64]:
			for _, point := range data.DataPoints {
				put(m.Name, point.Attributes, int64(point.Value))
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
	_, _, err := otelidem.Instrument(nil, otelidem.Config{})
	require.ErrorContains(t, err, "no store")
}
