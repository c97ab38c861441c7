package otelidem

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
)

// A tally is a number of things that are half done.
type tally struct {
	count  int
	oldest time.Time
}

// A survey is a count that is too slow to make while metrics are collected. Collecting
// sets it off in the background, and reports the one before. So nothing has to be
// stopped, and a server whose metrics nobody reads costs the store nothing.
type survey struct {
	of          string
	byOperation bool // the tallies' names are operations, and an attribute
	// take also says how long to leave the store alone afterwards.
	take func(context.Context) (_ map[string]tally, rest time.Duration, _ error)

	mu       sync.Mutex
	busy     bool
	due      time.Time
	last     map[string]tally
	failures int64
}

// publish reports each tally's count, and the age of its oldest in seconds.
func (s *survey) publish(meter metric.Meter, count metric.Int64Observable, age metric.Float64Observable) error {
	failures, err1 := meter.Int64ObservableCounter("idempotency.survey.failures", metric.WithUnit("{failure}"),
		metric.WithDescription("Counts of keys in doubt or of tasks that could not be made."))
	_, err2 := meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		s.mu.Lock()
		defer s.mu.Unlock()
		if !s.busy && !time.Now().Before(s.due) {
			s.busy = true
			go s.repeat()
		}
		o.ObserveInt64(failures, s.failures, metric.WithAttributes(surveyKey.String(s.of)))
		for operation, t := range s.last {
			of, seconds := metric.WithAttributes(), 0.0
			if s.byOperation {
				of = metric.WithAttributes(operationKey.String(operation))
			}
			if t.count > 0 {
				seconds = time.Since(t.oldest).Seconds()
			}
			o.ObserveInt64(count, int64(t.count), of)
			o.ObserveFloat64(age, seconds, of)
		}
		return nil
	}, count, age, failures)
	return errors.Join(err1, err2)
}

func (s *survey) repeat() {
	found, rest, err := s.take(context.Background())
	if err != nil {
		otel.Handle(fmt.Errorf("otelidem: counting %s: %w", s.of, err))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.busy, s.due, s.last = false, time.Now().Add(rest), found
	if err != nil {
		s.failures++
	}
}

// Tasks is what riverplugin.New returns.
type Tasks interface {
	// Unfinished counts the tasks that have begun and not ended, on all servers.
	Unfinished(ctx context.Context) (count int, oldest time.Time, err error)
	// FailedRuns counts the runs that have failed in this process. It does not block.
	FailedRuns() int64
}

// tasksRest is the least time between two counts of tasks, and the most for one.
const tasksRest = 30 * time.Second

// InstrumentTasks reports on tasks, for at most two queries a minute. Every server
// reports the same unfinished tasks, so take the maximum of them, not the sum.
func InstrumentTasks(tasks Tasks, cfg Config) error {
	if tasks == nil {
		return errors.New("otelidem: there are no tasks to instrument")
	}
	meter := cfg.meter()
	count, err1 := meter.Int64ObservableUpDownCounter("idempotency.tasks.unfinished", metric.WithUnit("{task}"),
		metric.WithDescription("Tasks that have begun and not ended."))
	age, err2 := meter.Float64ObservableGauge("idempotency.tasks.age", metric.WithUnit("s"),
		metric.WithDescription("How long ago the oldest unfinished task began."))
	failed, err3 := meter.Int64ObservableCounter("idempotency.tasks.failed_runs", metric.WithUnit("{run}"),
		metric.WithDescription("Runs of tasks that failed, and will be tried again."))
	s := &survey{of: "tasks", take: func(ctx context.Context) (map[string]tally, time.Duration, error) {
		ctx, cancel := context.WithTimeout(ctx, tasksRest)
		defer cancel()
		n, oldest, err := tasks.Unfinished(ctx)
		if err != nil {
			return nil, tasksRest, err
		}
		return map[string]tally{"": {n, oldest}}, tasksRest, nil
	}}
	err := errors.Join(err1, err2, err3, observe(meter, failed, tasks.FailedRuns), s.publish(meter, count, age))
	if err != nil {
		return fmt.Errorf("otelidem: %w", err)
	}
	return nil
}
