package pgstore

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/oapi-idempotency/oapi-idempotency/internal/sqltable"
	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// formatVersion is in each row. Whatever its format, a row is void from its
// void_at; until then, one of a later format is neither read nor replaced.
const formatVersion = 1

// A table runs the statements of the folder sql.
type table struct {
	*database
	name sqltable.Name
	sql  map[string]string
	life context.Context // ends when the store is closed
}

// apply makes the calls, for as long as the most patient of them waits.
func (t *table) apply(calls []*call) error {
	last := slices.MaxFunc(calls, func(a, b *call) int { return a.deadline.Compare(b.deadline) })
	ctx, cancel := context.WithDeadline(t.life, last.deadline)
	defer cancel()
	var reads, writes []*call
	for _, c := range calls {
		if c.result = (result{}); c.room > 0 {
			reads = append(reads, c)
		} else {
			writes = append(writes, c)
		}
	}
	if reads != nil {
		if err := t.read(ctx, reads); err != nil || writes == nil {
			return err
		}
	}
	if len(writes) == 1 && writes[0].over == (version{}) {
		return t.writeAlone(ctx, writes[0])
	}
	return t.write(ctx, writes)
}

// writeAlone does what is usual, for two thirds of what a batch of one costs.
func (t *table) writeAlone(ctx context.Context, c *call) error {
	statement := "update"
	if c.verb == claim {
		statement = "insert"
	}
	changed, err := t.exec(ctx, t.sql[statement], c.Key[:], string(c.state), int64(c.Owner), c.Fingerprint[:],
		c.Expires, c.Lease, c.life(), c.started(), []byte(c.Origin.Operation), []byte(c.Origin.RequestID), c.answer)
	c.written = changed == 1
	return err
}

// write sends only the first call for each key. The others will read what it has left.
func (t *table) write(ctx context.Context, calls []*call) error {
	byKey := func(c *call, key []byte) int { return bytes.Compare(c.Key[:], key) }
	slices.SortStableFunc(calls, func(a, b *call) int { return byKey(a, b.Key[:]) })
	calls = slices.CompactFunc(calls, func(a, b *call) bool { return a.Key == b.Key })
	return t.query(ctx, func(rows pgx.Rows) {
		for _, c := range calls {
			c.written = false // whatever an earlier try said
		}
		for key := (pgtype.DriverBytes{}); rows.Next() && rows.Scan(&key) == nil; {
			if i, found := slices.BinarySearchFunc(calls, []byte(key), byKey); found {
				calls[i].written = true
			}
		}
	}, t.sql["write"],
		column(calls, func(c *call) []byte { return c.Key[:] }),
		column(calls, func(c *call) string { return string(c.state) }),
		column(calls, func(c *call) int64 { return int64(c.Owner) }),
		column(calls, func(c *call) []byte { return c.Fingerprint[:] }),
		column(calls, func(c *call) time.Time { return c.Expires }),
		column(calls, func(c *call) time.Duration { return c.Lease }),
		column(calls, (*call).life),
		column(calls, (*call).started),
		column(calls, func(c *call) []byte { return []byte(c.Origin.Operation) }),
		column(calls, func(c *call) []byte { return []byte(c.Origin.RequestID) }),
		column(calls, func(c *call) []byte { return c.answer }),
		column(calls, func(c *call) int64 { return int64(cmp.Or(c.over, version{owner: c.Owner}).owner) }),
		column(calls, func(c *call) string { return string(cmp.Or(c.over.state, store.Running)) }),
		column(calls, func(c *call) bool { return c.mayReplace(version{}) }),
	)
}

// life is how long the row counts from now. Sent as a duration, it holds even if
// the database's clock differs from ours.
func (c *call) life() time.Duration { return max(time.Until(c.Expires), c.Lease) }

func (c *call) started() pgtype.Timestamptz {
	return pgtype.Timestamptz{Time: c.Origin.Started, Valid: !c.Origin.Started.IsZero()}
}

func (t *table) read(ctx context.Context, calls []*call) error {
	return t.query(ctx, func(rows pgx.Rows) {
		for rows.Next() {
			var r result
			var i int
			var answer []byte
			r.held, r.unreadable = scan(rows, &i, &r.answerSize, &answer)
			r.held.Answer = answer
			calls[i].result = r
		}
	}, t.sql["read"],
		column(calls, func(c *call) []byte { return c.Key[:] }),
		column(calls, func(c *call) int64 { return int64(c.room) }),
	)
}

// column returns one value of each call, for an array parameter.
func column[T any](calls []*call, value func(*call) T) pgtype.FlatArray[T] {
	values := make([]T, len(calls))
	for i, c := range calls {
		values[i] = value(c)
	}
	return values
}

// scan reads a record without its answer, and the columns after it into more.
func scan(row pgx.Row, more ...any) (r store.Record, _ error) {
	var format int16
	var owner int64
	var expires, started pgtype.Timestamptz
	var fingerprint, operation, requestID []byte
	err := row.Scan(append([]any{&format, &r.State, &owner, &fingerprint, &expires, &started, &operation, &requestID}, more...)...)
	switch r.Owner = store.Owner(owner); {
	case err != nil:
		return store.Record{}, err
	case format != formatVersion:
		return store.Record{}, fmt.Errorf("%w: its format is %d, and this release knows %d", store.ErrUnreadable, format, formatVersion)
	case r.State == store.Free:
		return r, nil
	case !slices.Contains(bound, r.State) || len(fingerprint) != len(r.Fingerprint):
		return store.Record{}, fmt.Errorf("%w: it is damaged", store.ErrUnreadable)
	}
	r.Fingerprint, r.Expires = store.Fingerprint(fingerprint), time.UnixMilli(expires.Time.UnixMilli())
	r.Origin = store.Origin{Operation: string(operation), RequestID: string(requestID), Started: started.Time}
	return r, nil
}

// bound are the states of a key that is not free.
var bound = []store.State{store.Running, store.Abandoned, store.Done}
