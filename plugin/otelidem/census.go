package otelidem

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"go.opentelemetry.io/otel/metric"

	"github.com/oapi-idempotency/oapi-idempotency/internal/format/owner"
	"github.com/oapi-idempotency/oapi-idempotency/internal/format/scopes"
	"github.com/oapi-idempotency/oapi-idempotency/store"
)

const (
	// A census reads a stretch of records, and then rests idleness times as long as
	// that took. So it takes a twentieth of one connection, and slows down with the store.
	stretch  = 1000
	idleness = 19
	// censusRest is the least time between two censuses.
	censusRest = time.Minute
	// tenure is how long after its rest a silent server is replaced by another.
	tenure = 3 * time.Minute
)

// censusKey is held by the one server that counts. Its record expires with its lease,
// and so is never in doubt itself.
var censusKey = store.NewKey(scopes.OfFunction("", "otelidem"), "census")

// A census counts the keys in doubt, by their operation.
type census struct {
	records store.Store
	admin   store.Admin
	born    time.Time // stands in for the start of an attempt that has none

	post store.Attempt    // the bid for censusKey
	last map[string]tally // nil unless this server has it
}

func observeKeys(meter metric.Meter, records store.Store, admin store.Admin) error {
	count, err1 := meter.Int64ObservableUpDownCounter("idempotency.in_doubt", metric.WithUnit("{key}"),
		metric.WithDescription("Keys whose attempt was abandoned. One server of a store reports them."))
	age, err2 := meter.Float64ObservableGauge("idempotency.in_doubt.age", metric.WithUnit("s"),
		metric.WithDescription("How long ago the oldest of those attempts began."))
	c := &census{records: records, admin: admin, born: time.Now()}
	s := &survey{of: "keys", byOperation: true, take: c.take}
	return errors.Join(err1, err2, s.publish(meter, count, age))
}

// take returns nil if another server does the counting.
func (c *census) take(ctx context.Context) (found map[string]tally, rest time.Duration, err error) {
	defer func() { c.last = found }()
	if c.last == nil {
		c.post = store.Attempt{
			Key: censusKey, Owner: store.Owner(rand.Uint64()), Expires: time.Now(),
			Origin: store.Origin{Operation: "otelidem.census", Started: time.Now()},
		}
	}
	c.post.Lease = tenure
	if held, err := c.records.Claim(ctx, c.post); err != nil || held.Owner != c.post.Owner {
		return nil, censusRest, err
	}
	switch found, rest, err = c.count(ctx); {
	case err == nil:
		return found, rest, nil
	case errors.Is(err, store.ErrLost), errors.Is(err, errors.ErrUnsupported): // as is a seal over a store without lists
		err = nil
	}
	_ = c.records.Release(ctx, c.post) // another server may fare better; else the lease ends
	return nil, censusRest, err
}

func (c *census) count(ctx context.Context) (found map[string]tally, rest time.Duration, err error) {
	// Zeros show that a count was made, and that an operation's keys have been settled.
	found = map[string]tally{"": {}}
	for operation := range c.last {
		found[operation] = tally{}
	}
	read, began := 0, time.Now()
	// A list of abandoned keys alone would pass over the others without a pause.
	for e, err := range c.admin.List(ctx) {
		switch {
		case err != nil && !errors.Is(err, store.ErrUnreadable):
			return nil, 0, err
		case err == nil && e.State == store.Abandoned && !owner.IsFinished(e.Owner):
			t, started := found[e.Origin.Operation], cmp.Or(e.Origin.Started, c.born)
			if t.count++; t.count == 1 || started.Before(t.oldest) {
				t.oldest = started
			}
			found[e.Origin.Operation] = t
		}
		if read++; read%stretch == 0 {
			pause := idleness * time.Since(began)
			if err := c.stay(ctx, pause); err != nil {
				return nil, 0, err
			}
			time.Sleep(pause)
			began = time.Now()
		}
	}
	rest = max(censusRest, idleness*time.Since(began))
	return found, rest, c.stay(ctx, rest)
}

// stay keeps the post through a pause.
func (c *census) stay(ctx context.Context, pause time.Duration) error {
	c.post.Lease = pause + tenure
	return c.records.Renew(ctx, c.post)
}
