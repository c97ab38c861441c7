// Package otelplugin reports what the plugin does to OpenTelemetry.
//
// It is apart from package plugin so that programs without OpenTelemetry do not
// link it. No attribute holds a key, a scope or a body.
package otelplugin

import (
	"context"
	"errors"
	"fmt"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/oapi-idempotency/oapi-idempotency/plugin"
	"github.com/oapi-idempotency/oapi-idempotency/policy"
)

const scope = "github.com/oapi-idempotency/oapi-idempotency/plugin/otelplugin"

const (
	operationKey = attribute.Key("idempotency.operation")
	outcomeKey   = attribute.Key("idempotency.outcome")
	callKey      = attribute.Key("idempotency.store.call")
	resultKey    = attribute.Key("idempotency.store.result")
)

// Config says where telemetry goes. Its zero value uses the global providers.
type Config struct {
	MeterProvider  metric.MeterProvider
	TracerProvider trace.TracerProvider
}

// Instrument wraps the Store of target and replaces its Observer. Call it before
// plugin.New.
//
// Each request to a marked operation and each call to the store gets a span. The
// metrics are idempotency.requests, idempotency.store.duration,
// idempotency.backlog and idempotency.dropped_writes.
func Instrument(target *plugin.Config, cfg Config) error {
	if target == nil || target.Store == nil {
		return errors.New("otelplugin: set the plugin's Store before calling Instrument")
	}
	if cfg.MeterProvider == nil {
		cfg.MeterProvider = otel.GetMeterProvider()
	}
	if cfg.TracerProvider == nil {
		cfg.TracerProvider = otel.GetTracerProvider()
	}
	t, err := newTelemetry(cfg.MeterProvider.Meter(scope), cfg.TracerProvider.Tracer(scope))
	if err != nil {
		return fmt.Errorf("otelplugin: %w", err)
	}
	t.backlogChanged(0) // so that the series exists before it matters
	target.Store = timedStore{target.Store, t}
	target.Observer = plugin.Observer{Request: t.request, Backlog: t.backlogChanged, Dropped: t.writeDropped}
	return nil
}

type telemetry struct {
	tracer            trace.Tracer
	requests, dropped metric.Int64Counter
	backlog           metric.Int64UpDownCounter
	storeDuration     metric.Float64Histogram
}

func newTelemetry(meter metric.Meter, tracer trace.Tracer) (*telemetry, error) {
	t := &telemetry{tracer: tracer}
	var errs [4]error
	t.requests, errs[0] = meter.Int64Counter("idempotency.requests", metric.WithUnit("{request}"),
		metric.WithDescription("Requests to marked operations, by outcome."))
	t.dropped, errs[1] = meter.Int64Counter("idempotency.dropped_writes", metric.WithUnit("{write}"),
		metric.WithDescription("Writes to the store that the plugin gave up on."))
	t.backlog, errs[2] = meter.Int64UpDownCounter("idempotency.backlog", metric.WithUnit("{write}"),
		metric.WithDescription("Failed writes to the store that are being tried again."))
	t.storeDuration, errs[3] = meter.Float64Histogram("idempotency.store.duration", metric.WithUnit("s"),
		metric.WithDescription("How long calls to the store take."),
		metric.WithExplicitBucketBoundaries(.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5))
	return t, errors.Join(errs[:]...)
}

func (t *telemetry) request(ctx context.Context, operation string) (context.Context, func(plugin.Outcome)) {
	ctx, span := t.tracer.Start(ctx, "idempotency "+operation, trace.WithAttributes(operationKey.String(operation)))
	return ctx, func(outcome plugin.Outcome) {
		ended := outcomeKey.String(string(outcome))
		t.requests.Add(ctx, 1, metric.WithAttributes(operationKey.String(operation), ended))
		span.SetAttributes(ended)
		switch outcome {
		case plugin.Lost, plugin.Abandoned, plugin.Outcome(policy.Unavailable), plugin.Outcome(policy.Unknown):
			span.SetStatus(codes.Error, string(outcome))
		}
		span.End()
	}
}

func (t *telemetry) backlogChanged(change int) {
	t.backlog.Add(context.Background(), int64(change))
}

func (t *telemetry) writeDropped(operation string) {
	t.dropped.Add(context.Background(), 1, metric.WithAttributes(operationKey.String(operation)))
}
