// Package storetest checks that a store keeps the promises of [store.Store].
package storetest

import (
	"bytes"
	"crypto/rand"
	"errors"
	mathrand "math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// Run tests s, in parallel and on the real clock, for a few seconds. It uses keys
// of its own, so s need not be empty.
func Run(t *testing.T, s store.Store) {
	for name, check := range checks {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			check(subject{T: t, store: s, key: store.NewKey([]string{"storetest"}, rand.Text())})
		})
	}
}

// brief is a lease or a life that a check waits out.
const brief = 300 * time.Millisecond

var checks = map[string]func(subject){
	"a claim binds a free key, and can be repeated": func(s subject) {
		a := s.claimed(time.Hour, time.Minute)
		s.expect(s.claim(a), store.Running, a, nil)
		s.holds(store.Running, a, nil)
	},
	"one of many concurrent claims wins": func(s subject) {
		s.oneWins(func(a store.Attempt) (bool, error) {
			held, err := s.store.Claim(s.Context(), a)
			return held.Owner == a.Owner, err
		})
	},
	"keys are independent": func(s subject) {
		s.claimed(time.Hour, time.Minute)
		s.key[len(s.key)-1]++
		s.claimed(time.Hour, time.Minute)
	},
	"an answer is kept byte for byte, and a save can be repeated": func(s subject) {
		for _, size := range []int{0, 1, 300, 2 << 20} {
			s.key[0]++
			a, answer := s.claimed(time.Hour, time.Minute), make([]byte, size)
			_, _ = rand.Read(answer)
			s.ok(s.store.Save(s.Context(), a, answer))
			s.ok(s.store.Save(s.Context(), a, answer))
			s.holds(store.Done, a, answer)
		}
	},
	"a release frees the key, and can be repeated": func(s subject) {
		a := s.claimed(time.Hour, time.Minute)
		s.ok(s.store.Release(s.Context(), a))
		s.ok(s.store.Release(s.Context(), a))
		b := s.claimed(time.Hour, time.Minute)
		s.lost(s.store.Release(s.Context(), a))
		s.holds(store.Running, b, nil)
	},
	"a key that was never claimed can be released": func(s subject) {
		s.ok(s.store.Release(s.Context(), s.attempt(time.Hour, time.Minute)))
		s.claimed(time.Hour, time.Minute)
	},
	"only the owner changes a key": func(s subject) {
		a := s.claimed(time.Hour, time.Minute)
		s.powerless(s.attempt(time.Hour, time.Minute))
		s.holds(store.Running, a, nil)
		s.ok(s.store.Save(s.Context(), a, []byte("first")))
		s.powerless(s.attempt(time.Hour, time.Minute))
		s.holds(store.Done, a, []byte("first"))
	},
	"a late renewal undoes neither a save nor a release": func(s subject) {
		a := s.claimed(time.Hour, time.Minute)
		s.ok(s.store.Save(s.Context(), a, []byte("first")))
		s.lost(s.store.Renew(s.Context(), a))
		s.holds(store.Done, a, []byte("first"))
		s.ok(s.store.Release(s.Context(), a))
		s.lost(s.store.Renew(s.Context(), a))
		s.claimed(time.Hour, time.Minute)
	},
	"a lease runs out, and can be renewed even then": func(s subject) {
		a := s.claimed(time.Hour, brief)
		time.Sleep(2 * brief)
		s.holds(store.Abandoned, a, nil)
		a.Lease = time.Minute
		s.ok(s.store.Renew(s.Context(), a))
		s.holds(store.Running, a, nil)
	},
	"a key outlives its expiry while a lease runs": func(s subject) {
		a := s.claimed(time.Millisecond, time.Minute)
		time.Sleep(brief)
		s.ok(s.store.Renew(s.Context(), a))
		time.Sleep(brief)
		s.holds(store.Running, a, nil)
		s.ok(s.store.Save(s.Context(), a, []byte("late")))
		s.claimed(time.Hour, time.Minute)
	},
	"an answer expires, however often it is read": func(s subject) {
		a := s.claimed(brief, time.Minute)
		s.ok(s.store.Save(s.Context(), a, []byte("first")))
		for time.Since(a.Expires) < 2*brief {
			if b := s.attempt(time.Hour, time.Minute); s.claim(b).Owner == b.Owner {
				if left := time.Until(a.Expires); left > brief/10 {
					s.Fatalf("the key was free %v early", left)
				}
				return
			}
			time.Sleep(brief / 10)
		}
		s.claimed(time.Hour, time.Minute)
	},
	"an abandoned key expires": func(s subject) {
		s.claimed(brief, brief/2)
		time.Sleep(2 * brief)
		s.claimed(time.Hour, time.Minute)
	},
	"a takeover fences the old owner, and can be repeated": func(s subject) {
		a, b := s.abandoned(), s.attempt(time.Hour, time.Minute)
		s.ok(s.store.TakeOver(s.Context(), b, a.Owner))
		s.ok(s.store.TakeOver(s.Context(), b, a.Owner))
		s.powerless(a)
		s.holds(store.Running, b, nil)
	},
	"one of many concurrent takeovers wins": func(s subject) {
		from := s.abandoned().Owner
		s.oneWins(func(a store.Attempt) (bool, error) {
			err := s.store.TakeOver(s.Context(), a, from)
			if errors.Is(err, store.ErrLost) {
				return false, nil
			}
			return true, err
		})
	},
	"a takeover needs the very attempt that was seen abandoned": func(s subject) {
		b := s.attempt(time.Hour, time.Minute)
		s.lost(s.store.TakeOver(s.Context(), b, 1))
		a := s.abandoned()
		s.lost(s.store.TakeOver(s.Context(), b, a.Owner+1))
		s.ok(s.store.Renew(s.Context(), a))
		s.lost(s.store.TakeOver(s.Context(), b, a.Owner))
		s.holds(store.Running, a, nil)
	},
	"a late answer is stored, and no takeover overwrites it": func(s subject) {
		a := s.abandoned()
		s.ok(s.store.Save(s.Context(), a, []byte("late")))
		s.lost(s.store.TakeOver(s.Context(), s.attempt(time.Hour, time.Minute), a.Owner))
		s.holds(store.Done, a, []byte("late"))
	},
	"an answer is stored even if its claim is gone": func(s subject) {
		a := s.attempt(time.Hour, time.Minute)
		s.ok(s.store.Save(s.Context(), a, []byte("first")))
		s.holds(store.Done, a, []byte("first"))
	},
}

// A subject is one key of the store under test.
type subject struct {
	*testing.T
	store store.Store
	key   store.Key
}

func (s subject) attempt(ttl, lease time.Duration) store.Attempt {
	a := store.Attempt{Key: s.key, Owner: store.Owner(mathrand.Uint64()), Lease: lease}
	a.Expires = time.UnixMilli(time.Now().Add(ttl).UnixMilli())
	_, _ = rand.Read(a.Fingerprint[:])
	return a
}

func (s subject) claim(a store.Attempt) store.Record {
	s.Helper()
	held, err := s.store.Claim(s.Context(), a)
	s.ok(err)
	return held
}

// claimed checks that the key is free by claiming it.
func (s subject) claimed(ttl, lease time.Duration) store.Attempt {
	s.Helper()
	a := s.attempt(ttl, lease)
	s.expect(s.claim(a), store.Running, a, nil)
	return a
}

func (s subject) abandoned() store.Attempt {
	s.Helper()
	a := s.claimed(time.Hour, time.Minute)
	over := a
	over.Lease = 0
	s.ok(s.store.Renew(s.Context(), over))
	s.holds(store.Abandoned, a, nil)
	return a
}

// holds checks what a newcomer's claim finds.
func (s subject) holds(state store.State, a store.Attempt, answer []byte) {
	s.Helper()
	s.expect(s.claim(s.attempt(time.Hour, time.Minute)), state, a, answer)
}

func (s subject) expect(got store.Record, state store.State, a store.Attempt, answer []byte) {
	s.Helper()
	switch {
	case got.State != state || got.Owner != a.Owner:
		s.Fatalf("the key is %s with owner %d, want %s with owner %d", got.State, got.Owner, state, a.Owner)
	case got.Fingerprint != a.Fingerprint || !got.Expires.Equal(a.Expires):
		s.Fatalf("the record has fingerprint %x and expiry %v, want %x and %v", got.Fingerprint, got.Expires, a.Fingerprint, a.Expires)
	case !bytes.Equal(got.Answer, answer):
		s.Fatalf("the answer (%d bytes) is not the one saved (%d bytes)", len(got.Answer), len(answer))
	}
}

// powerless checks that every write of a is refused.
func (s subject) powerless(a store.Attempt) {
	s.Helper()
	s.lost(s.store.Renew(s.Context(), a))
	s.lost(s.store.Save(s.Context(), a, []byte("intruder")))
	s.lost(s.store.Release(s.Context(), a))
}

func (s subject) oneWins(try func(store.Attempt) (won bool, err error)) {
	s.Helper()
	var (
		tries sync.WaitGroup
		wins  atomic.Int32
	)
	for range 50 {
		tries.Go(func() {
			if won, err := try(s.attempt(time.Hour, time.Minute)); err != nil {
				s.Error(err)
			} else if won {
				wins.Add(1)
			}
		})
	}
	tries.Wait()
	if wins.Load() != 1 {
		s.Fatalf("%d attempts won, want 1", wins.Load())
	}
}

func (s subject) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s subject) lost(err error) {
	s.Helper()
	if !errors.Is(err, store.ErrLost) {
		s.Fatalf("the error is %v, want store.ErrLost", err)
	}
}
