package pgstore

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// Inspect implements [store.Admin].
func (s *Store) Inspect(ctx context.Context, key store.Key) (store.Record, error) {
	c := &call{Attempt: store.Attempt{Key: key}, deadline: time.Now().Add(s.timeout)}
	if err := s.read(ctx, c); err != nil {
		return store.Record{}, err
	}
	if !slices.Contains(bound, c.held.State) {
		return store.Record{State: store.Free}, nil
	}
	return c.held, nil
}

// Replace implements [store.Admin].
func (s *Store) Replace(ctx context.Context, key store.Key, seen, next store.Record) error {
	a := store.Attempt{Key: key, Owner: next.Owner, Fingerprint: next.Fingerprint, Expires: next.Expires}
	c := replace.freed(a)
	switch {
	case !slices.Contains(bound, seen.State):
		return store.ErrLost
	case next.State == store.Done:
		c = replace.done(a, next.Answer)
	case next.State != store.Free:
		return fmt.Errorf("pgstore: a record cannot be replaced by one that is %q", next.State)
	}
	c.over = version{seen.Owner, seen.State}
	return s.write(ctx, c)
}

// pageSize is how many records one statement of a list reads.
const pageSize = 1000

// List implements [store.Admin]. It holds no connection and no snapshot between pages.
func (s *Store) List(ctx context.Context, states ...store.State) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		for after := []byte{}; ; {
			page, err := s.page(ctx, after)
			if err != nil {
				yield(store.Entry{}, fmt.Errorf("pgstore: %w", err))
				return
			}
			for _, l := range page {
				e := store.Entry{Record: l.held}
				copy(e.Key[:], l.key)
				wanted := l.unreadable != nil || e.State != store.Free && (len(states) == 0 || slices.Contains(states, e.State))
				if after = l.key; wanted && !yield(e, l.unreadable) {
					return
				}
			}
			if len(page) < pageSize {
				return
			}
		}
	}
}

// A listed is a row of a page.
type listed struct {
	key []byte
	result
}

func (s *Store) page(ctx context.Context, after []byte) (page []listed, err error) {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	err = s.table.query(ctx, func(rows pgx.Rows) {
		for page = nil; rows.Next(); {
			var l listed
			l.held, l.unreadable = scan(rows, &l.key)
			page = append(page, l)
		}
	}, s.table.sql["list"], after, pageSize)
	return page, err
}
