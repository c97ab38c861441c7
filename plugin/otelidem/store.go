package otelidem

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// A timedStore gives each call to a store a span and a measurement.
type timedStore struct {
	next store.Store
	*telemetry
}

// Unwrap is for [store.As].
func (s timedStore) Unwrap() store.Store { return s.next }

func (s timedStore) Claim(ctx context.Context, a store.Attempt) (held store.Record, err error) {
	err = s.time(ctx, "claim", func(ctx context.Context) (err error) {
		held, err = s.next.Claim(ctx, a)
		return err
	})
	return held, err
}

func (s timedStore) TakeOver(ctx context.Context, a store.Attempt, from store.Owner) error {
	return s.time(ctx, "take_over", func(ctx context.Context) error { return s.next.TakeOver(ctx, a, from) })
}

func (s timedStore) Renew(ctx context.Context, a store.Attempt) error {
	return s.time(ctx, "renew", func(ctx context.Context) error { return s.next.Renew(ctx, a) })
}

func (s timedStore) Save(ctx context.Context, a store.Attempt, answer []byte) error {
	return s.time(ctx, "save", func(ctx context.Context) error { return s.next.Save(ctx, a, answer) })
}

func (s timedStore) Release(ctx context.Context, a store.Attempt) error {
	return s.time(ctx, "release", func(ctx context.Context) error { return s.next.Release(ctx, a) })
}

func (s timedStore) time(ctx context.Context, name string, call func(context.Context) error) error {
	ctx, span := s.tracer.Start(ctx, "idempotency.store "+name, trace.WithSpanKind(trace.SpanKindClient))
	defer span.End()
	start := time.Now()
	err := call(ctx)
	result := "ok"
	if errors.Is(err, store.ErrLost) {
		result = "lost"
	} else if err != nil {
		result = "error"
		span.SetStatus(codes.Error, err.Error())
	}
	span.SetAttributes(resultKey.String(result))
	s.storeDuration.Record(ctx, time.Since(start).Seconds(), metric.WithAttributes(callKey.String(name), resultKey.String(result)))
	return err
}

// observeStore reports whatever records, or a store that it wraps, can tell of itself.
func observeStore(meter metric.Meter, records store.Store, admin store.Admin) error {
	var errs [3]error
	if evicter, ok := store.As[store.Evicter](records); ok {
		// It is a count: as a gauge, one of a program's stores would hide another.
		evicting, err := meter.Int64ObservableUpDownCounter("idempotency.store.may_evict", metric.WithUnit("{store}"),
			metric.WithDescription("Stores whose server is set to drop records early."))
		errs[0] = errors.Join(err, observe(meter, evicting, func() int64 {
			if evicter.MayEvict() {
				return 1
			}
			return 0
		}))
	}
	if counter, ok := store.As[store.LossCounter](records); ok {
		losses, err := meter.Int64ObservableCounter("idempotency.store.losses", metric.WithUnit("{loss}"),
			metric.WithDescription("Times that the store was found to have lost records, whose requests can run again."))
		errs[1] = errors.Join(err, observe(meter, losses, counter.Losses))
	}
	if admin == nil {
		admin, _ = store.As[store.Admin](records)
	}
	if admin != nil {
		errs[2] = observeKeys(meter, records, admin)
	}
	return errors.Join(errs[:]...)
}

// observe registers a callback apart from its instrument, as a meter keeps only the
// callbacks with which an instrument was first made.
func observe(meter metric.Meter, instrument metric.Int64Observable, value func() int64) error {
	_, err := meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		o.ObserveInt64(instrument, value())
		return nil
	}, instrument)
	return err
}
