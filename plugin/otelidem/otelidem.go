// Package otelidem reports to OpenTelemetry what a plugin does, on any router and
// for functions, and what is left half done.
//
//	cfg.Store, cfg.Observer, err = otelidem.Instrument(records, otelidem.Config{})
//
// Each request to a marked operation, each call of a function and each call to the
// store gets a span. No attribute holds a key, a scope or a body. The file alerts.yml
// has Prometheus rules for the metrics.
//
// # Keys in doubt
//
// Counting them takes a list of the whole store. Of the servers whose metrics are
// being collected, only one does that: it holds a record whose operation is
// otelidem.census, and another takes over within five minutes of its silence. It
// counts at most once a minute, and reads for at most a twentieth of the time.
// A count that fails goes to [otel.Handle], and into idempotency.survey.failures.
package otelidem

import (
	"context"
	"errors"
	"fmt"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/oapi-idempotency/oapi-idempotency/plugin/idem"
	"github.com/oapi-idempotency/oapi-idempotency/policy"
	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// scope is a label in dashboards, so it is the same in every release.
const scope = "github.com/oapi-idempotency/oapi-idempotency/plugin/otelplugin"

const (
	operationKey = attribute.Key("idempotency.operation")
	outcomeKey   = attribute.Key("idempotency.outcome")
	surveyKey    = attribute.Key("idempotency.survey")
	callKey      = attribute.Key("idempotency.store.call")
	resultKey    = attribute.Key("idempotency.store.result")
)

// Config says where telemetry goes. Its zero value uses the global providers.
type Config struct {
	MeterProvider  metric.MeterProvider
	TracerProvider trace.TracerProvider
	// Admin lists the store, to count its keys in doubt. The default is the store
	// itself. Give one with another Redis user if the servers' may not SCAN.
	Admin store.Admin
}

func (cfg Config) meter() metric.Meter {
	if cfg.MeterProvider == nil {
		return otel.Meter(scope)
	}
	return cfg.MeterProvider.Meter(scope)
}

// Instrument returns the Store and the Observer for a plugin's Config. The store
// passes each call on to records, and [store.As] sees through it.
func Instrument(records store.Store, cfg Config) (store.Store, idem.Observer, error) {
	if records == nil {
		return nil, idem.Observer{}, errors.New("otelidem: there is no store to instrument")
	}
	if cfg.TracerProvider == nil {
		cfg.TracerProvider = otel.GetTracerProvider()
	}
	meter, t := cfg.meter(), &telemetry{tracer: cfg.TracerProvider.Tracer(scope)}
	var errs [4]error
	t.requests, errs[0] = meter.Int64Counter("idempotency.requests", metric.WithUnit("{request}"),
		metric.WithDescription("Requests to marked operations and calls of functions, by outcome."))
	t.dropped, errs[1] = meter.Int64Counter("idempotency.dropped_writes", metric.WithUnit("{write}"),
		metric.WithDescription("Writes to the store that the plugin gave up on."))
	t.backlog, errs[2] = meter.Int64UpDownCounter("idempotency.backlog", metric.WithUnit("{write}"),
		metric.WithDescription("Failed writes to the store that are being tried again."))
	t.storeDuration, errs[3] = meter.Float64Histogram("idempotency.store.duration", metric.WithUnit("s"),
		metric.WithDescription("How long calls to the store take."),
		metric.WithExplicitBucketBoundaries(.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5))
	if err := errors.Join(errors.Join(errs[:]...), observeStore(meter, records, cfg.Admin)); err != nil {
		return nil, idem.Observer{}, fmt.Errorf("otelidem: %w", err)
	}
	observer := idem.Observer{
		Request: t.request,
		Backlog: func(change int) { t.backlog.Add(context.Background(), int64(change)) },
		Dropped: func(operation string) {
			t.dropped.Add(context.Background(), 1, metric.WithAttributes(operationKey.String(operation)))
		},
	}
	observer.Backlog(0) // so that the series exists before it matters
	return timedStore{records, t}, observer, nil
}

type telemetry struct {
	tracer            trace.Tracer
	requests, dropped metric.Int64Counter
	backlog           metric.Int64UpDownCounter
	storeDuration     metric.Float64Histogram
}

func (t *telemetry) request(ctx context.Context, operation string) (context.Context, func(idem.Outcome)) {
	ctx, span := t.tracer.Start(ctx, "idempotency "+operation, trace.WithAttributes(operationKey.String(operation)))
	return ctx, func(outcome idem.Outcome) {
		ended := outcomeKey.String(string(outcome))
		t.requests.Add(ctx, 1, metric.WithAttributes(operationKey.String(operation), ended))
		span.SetAttributes(ended)
		switch outcome {
		case idem.Lost, idem.Abandoned, idem.Outcome(policy.Unavailable), idem.Outcome(policy.Unknown):
			span.SetStatus(codes.Error, string(outcome))
		}
		span.End()
	}
}
