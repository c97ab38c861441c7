package storetest

import (
	"crypto/rand"
	"errors"
	mathrand "math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// A subject is the store under test, at one key.
type subject struct {
	*testing.T
	store store.Store
	key   store.Key
}

func newSubject(t *testing.T, s store.Store) *subject {
	return &subject{T: t, store: s, key: store.NewKey([]string{"storetest"}, rand.Text())}
}

func (s *subject) renew(a store.Attempt) error   { return s.store.Renew(s.Context(), a) }
func (s *subject) release(a store.Attempt) error { return s.store.Release(s.Context(), a) }

func (s *subject) save(a store.Attempt, answer string) error {
	return s.store.Save(s.Context(), a, []byte(answer))
}

func (s *subject) takeOver(a store.Attempt, from store.Owner) error {
	return s.store.TakeOver(s.Context(), a, from)
}

func (s *subject) abandon(a store.Attempt) error {
	a.Lease = 0
	return s.renew(a)
}

func (s *subject) claim(a store.Attempt) store.Record {
	s.Helper()
	held, err := s.store.Claim(s.Context(), a)
	s.ok(err)
	return held
}

func (s *subject) newcomer() store.Attempt {
	a := store.Attempt{Key: s.key, Owner: store.Owner(mathrand.Uint64()), Expires: after(time.Hour), Lease: time.Minute}
	_, _ = rand.Read(a.Fingerprint[:])
	return a
}

func after(d time.Duration) time.Time { return time.UnixMilli(time.Now().Add(d).UnixMilli()) }

// claimed checks that the key is free by claiming it.
func (s *subject) claimed(ttl, lease time.Duration) store.Attempt {
	s.Helper()
	a := s.newcomer()
	a.Expires, a.Lease = after(ttl), lease
	s.expect(s.claim(a), store.Running, a, "")
	return a
}

const first = "the first answer"

// in moves on to another key, and returns an attempt that has left it in the state.
func (s *subject) in(state store.State) store.Attempt {
	s.Helper()
	if s.key[0]++; state == store.Free {
		return s.newcomer()
	}
	a := s.claimed(time.Hour, time.Minute)
	switch state {
	case store.Abandoned:
		s.ok(s.abandon(a))
		s.holds(state, a, "")
	case store.Done:
		s.ok(s.save(a, first))
	}
	return a
}

// holds checks what a newcomer's claim finds.
func (s *subject) holds(state store.State, a store.Attempt, answer string) {
	s.Helper()
	s.expect(s.claim(s.newcomer()), state, a, answer)
}

func (s *subject) expect(got store.Record, state store.State, a store.Attempt, answer string) {
	s.Helper()
	switch {
	case got.State != state || got.Owner != a.Owner:
		s.Fatalf("the key is %s with owner %d, want %s with owner %d", got.State, got.Owner, state, a.Owner)
	case got.Fingerprint != a.Fingerprint || !got.Expires.Equal(a.Expires):
		s.Fatalf("the record has fingerprint %x and expiry %v, want %x and %v", got.Fingerprint, got.Expires, a.Fingerprint, a.Expires)
	case string(got.Answer) != answer:
		s.Fatalf("the answer (%d bytes) is not the one saved (%d bytes)", len(got.Answer), len(answer))
	}
}

// powerless checks that every write of a is refused.
func (s *subject) powerless(a store.Attempt) {
	s.Helper()
	s.lost(s.renew(a), s.save(a, "intruder"), s.release(a))
}

// oneWins checks that all but one of many newcomers get ErrLost.
func (s *subject) oneWins(try func(store.Attempt) error) {
	s.Helper()
	_, losses := s.winner(atOnce(50, func(int) error { return try(s.newcomer()) }))
	s.lost(losses...)
}

// winner returns the index of the first call that succeeded, and the errors of all others.
func (s *subject) winner(errs []error) (int, []error) {
	s.Helper()
	i := slices.Index(errs, nil)
	if i < 0 {
		s.Fatalf("no call succeeded: %v", errs)
	}
	return i, slices.Delete(errs, i, i+1)
}

func atOnce(n int, call func(i int) error) []error {
	errs := make([]error, n)
	var calls sync.WaitGroup
	for i := range errs {
		calls.Go(func() { errs[i] = call(i) })
	}
	calls.Wait()
	return errs
}

func (s *subject) ok(errs ...error) {
	s.Helper()
	if err := errors.Join(errs...); err != nil {
		s.Fatal(err)
	}
}

func (s *subject) lost(errs ...error) {
	s.Helper()
	for i, err := range errs {
		if !errors.Is(err, store.ErrLost) {
			s.Fatalf("the error of call %d of %d is %v, want store.ErrLost", i+1, len(errs), err)
		}
	}
}
