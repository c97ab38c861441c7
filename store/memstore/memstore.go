// Package memstore keeps idempotency records in the memory of one process.
//
//	cfg.Store = memstore.New()
//
// It suits tests and development. Its records are lost when the process ends
// and are not shared with other servers, so a retry that reaches a restarted or
// different server runs again.
package memstore

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/oapi-idempotency/oapi-idempotency/store"
)

const (
	// overhead is about what a record takes beside its answer, in bytes.
	overhead = 256
	// sweepRest is the pause between two sweeps, for each record that is left. It is
	// some hundred times what a sweep takes.
	sweepRest = 10 * time.Microsecond
)

// A Store is a bounded [store.Store] in memory. When it is full it refuses new
// keys until old ones expire; it never drops a live record. It is safe for
// concurrent use, and has nothing to close.
type Store struct {
	maxBytes int

	mu        sync.Mutex
	bytes     int
	entries   map[store.Key]entry
	nextSweep time.Time
	titles    []string
}

var _ interface {
	store.Store
	store.Admin
	store.Registry
} = (*Store)(nil)

// An entry is a record as it was written: Running or Done.
type entry struct {
	store.Record
	leaseEnd time.Time
}

// at returns what time has made of the record. The zero entry is free.
func (e entry) at(now time.Time) store.Record {
	switch {
	case now.Before(e.leaseEnd):
	case !now.Before(e.Expires):
		return store.Record{State: store.Free}
	case e.State == store.Running:
		e.State = store.Abandoned
	}
	return e.Record
}

// An Option changes a default of [New].
type Option func(*Store)

// MaxBytes sets the size at which the store refuses new keys. Attempts that are
// under way then may still save their answers. The default is 128 MiB.
func MaxBytes(n int) Option {
	return func(s *Store) { s.maxBytes = n }
}

// New returns an empty store.
func New(options ...Option) *Store {
	s := &Store{maxBytes: 128 << 20, entries: map[store.Key]entry{}}
	for _, option := range options {
		option(s)
	}
	return s
}

// Claim implements [store.Store].
func (s *Store) Claim(_ context.Context, a store.Attempt) (store.Record, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if held := s.entries[a.Key].at(time.Now()); held.State != store.Free {
		return held, nil
	}
	if s.sweep(); s.bytes+overhead > s.maxBytes {
		return store.Record{}, fmt.Errorf("%w: memstore is at its limit of %d bytes", store.ErrFull, s.maxBytes)
	}
	s.put(a.Key, leased(a))
	return s.entries[a.Key].Record, nil
}

// TakeOver implements [store.Store].
func (s *Store) TakeOver(_ context.Context, a store.Attempt, from store.Owner) error {
	return s.putIf(a.Key, leased(a), func(held store.Record) bool {
		return held.State == store.Abandoned && held.Owner == from || unsettledBy(a, held)
	})
}

// Renew implements [store.Store].
func (s *Store) Renew(_ context.Context, a store.Attempt) error {
	return s.putIf(a.Key, leased(a), func(held store.Record) bool { return unsettledBy(a, held) })
}

// Save implements [store.Store].
func (s *Store) Save(_ context.Context, a store.Attempt, answer []byte) error {
	return s.settle(a, store.Record{State: store.Done, Owner: a.Owner, Fingerprint: a.Fingerprint, Expires: a.Expires, Answer: answer})
}

// Release implements [store.Store].
func (s *Store) Release(_ context.Context, a store.Attempt) error {
	return s.settle(a, store.Record{State: store.Free})
}

// Inspect implements [store.Admin].
func (s *Store) Inspect(_ context.Context, key store.Key) (store.Record, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.entries[key].at(time.Now()), nil
}

// List implements [store.Admin].
func (s *Store) List(ctx context.Context, states ...store.State) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		s.mu.Lock()
		keys := slices.Collect(maps.Keys(s.entries))
		s.mu.Unlock()
		for _, key := range keys {
			if err := ctx.Err(); err != nil {
				yield(store.Entry{}, err)
				return
			}
			held, _ := s.Inspect(ctx, key)
			held.Answer = nil
			wanted := held.State != store.Free && (len(states) == 0 || slices.Contains(states, held.State))
			if wanted && !yield(store.Entry{Key: key, Record: held}, nil) {
				return
			}
		}
	}
}

// Replace implements [store.Admin].
func (s *Store) Replace(_ context.Context, key store.Key, seen, next store.Record) error {
	if next.State != store.Done && next.State != store.Free {
		return fmt.Errorf("memstore: a record cannot be replaced by one that is %q", next.State)
	}
	next.Origin = store.Origin{}
	return s.putIf(key, entry{Record: next}, func(held store.Record) bool {
		return held.State != store.Free && held.State == seen.State && held.Owner == seen.Owner
	})
}

// Enrol implements [store.Registry].
func (s *Store) Enrol(_ context.Context, title string, known []string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.Contains(s.titles, title) {
		return nil
	}
	if len(s.titles) > 0 && !slices.ContainsFunc(known, func(k string) bool { return slices.Contains(s.titles, k) }) {
		return &store.OtherAPIError{Titles: slices.Clone(s.titles), Setting: "memstore.Store"}
	}
	s.titles = append(s.titles, title)
	return nil
}

func leased(a store.Attempt) entry {
	running := store.Record{State: store.Running, Owner: a.Owner, Fingerprint: a.Fingerprint, Expires: a.Expires, Origin: a.Origin}
	return entry{running, time.Now().Add(a.Lease)}
}

func unsettledBy(a store.Attempt, held store.Record) bool {
	return held.Owner == a.Owner && (held.State == store.Running || held.State == store.Abandoned)
}

func (s *Store) settle(a store.Attempt, next store.Record) error {
	return s.putIf(a.Key, entry{Record: next}, func(held store.Record) bool { return held.State == store.Free || held.Owner == a.Owner })
}

func (s *Store) putIf(key store.Key, e entry, allowed func(held store.Record) bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !allowed(s.entries[key].at(time.Now())) {
		return store.ErrLost
	}
	s.put(key, e)
	return nil
}

func (s *Store) put(key store.Key, e entry) {
	s.remove(key)
	if e.State != store.Free {
		s.entries[key] = e
		s.bytes += overhead + cap(e.Answer)
	}
}

func (s *Store) remove(key store.Key) {
	if e, found := s.entries[key]; found {
		delete(s.entries, key)
		s.bytes -= overhead + cap(e.Answer)
	}
}

// sweep gives back the room of expired records, unless it has just done so.
func (s *Store) sweep() {
	now := time.Now()
	if now.Before(s.nextSweep) {
		return
	}
	for key, e := range s.entries {
		if e.at(now).State == store.Free {
			s.remove(key)
		}
	}
	s.nextSweep = now.Add(time.Duration(len(s.entries)) * sweepRest)
}
