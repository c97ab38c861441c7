// Package storetest checks that a store keeps the promises of [store.Store].
//
// Call [Run] from a test of your store, and [RunAdmin] too if it is a
// [store.Admin]. Give it the real database, not a mock: most of the promises are
// about what happens at the same time. This package's example_test.go has such a test.
package storetest

import (
	"crypto/rand"
	"testing"
	"time"

	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// Run tests s, in parallel and on the real clock, for a few seconds. It uses keys
// of its own, so s need not be empty.
func Run(t *testing.T, s store.Store) {
	run(t, checks, func(t *testing.T) *subject { return newSubject(t, s) })
}

func run[S any](t *testing.T, checks map[string]func(S), fresh func(*testing.T) S) {
	for name, check := range checks {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			check(fresh(t))
		})
	}
}

// brief is a lease or a life that a check waits out.
const brief = 300 * time.Millisecond

var checks = map[string]func(*subject){
	"a claim binds a free key and no other, and can be repeated": func(s *subject) {
		a := s.in(store.Running)
		s.expect(s.claim(a), store.Running, a, "")
		s.holds(store.Running, a, "")
		s.key[len(s.key)-1]++
		s.claimed(time.Hour, time.Minute)
	},
	"one of many concurrent claims wins": func(s *subject) {
		s.oneWins(func(a store.Attempt) error {
			held, err := s.store.Claim(s.Context(), a)
			if err == nil && held.Owner != a.Owner {
				return store.ErrLost
			}
			return err
		})
	},
	"an answer is kept byte for byte, and a save can be repeated": func(s *subject) {
		for _, size := range []int{0, 1, 300, 2 << 20} {
			a, answer := s.in(store.Running), make([]byte, size)
			_, _ = rand.Read(answer)
			s.ok(s.save(a, string(answer)), s.save(a, string(answer)))
			s.holds(store.Done, a, string(answer))
		}
	},
	"an answer is stored even without a lease or a claim, and nothing late undoes that": func(s *subject) {
		for _, state := range []store.State{store.Free, store.Running, store.Abandoned} {
			a := s.in(state)
			s.ok(s.save(a, "late"))
			s.lost(s.renew(a), s.takeOver(s.newcomer(), a.Owner))
			s.holds(store.Done, a, "late")
		}
	},
	"a release frees a key in any state, and can be repeated": func(s *subject) {
		for _, state := range []store.State{store.Free, store.Running, store.Abandoned, store.Done} {
			a := s.in(state)
			if s.ok(s.release(a), s.release(a)); state != store.Free {
				s.lost(s.renew(a))
			}
			b := s.claimed(time.Hour, time.Minute)
			s.lost(s.release(a))
			s.holds(store.Running, b, "")
		}
	},
	"only the owner changes a key": func(s *subject) {
		for state, answer := range map[store.State]string{store.Running: "", store.Abandoned: "", store.Done: first} {
			a := s.in(state)
			s.powerless(s.newcomer())
			s.holds(state, a, answer)
		}
	},
	"a lease runs out, and can be renewed even then": func(s *subject) {
		a := s.claimed(time.Hour, brief)
		time.Sleep(2 * brief)
		s.holds(store.Abandoned, a, "")
		a.Lease = time.Minute
		s.ok(s.renew(a))
		s.holds(store.Running, a, "")
	},
	"a key outlives its expiry while a lease runs": func(s *subject) {
		a := s.claimed(time.Millisecond, time.Minute)
		time.Sleep(brief)
		s.ok(s.renew(a))
		time.Sleep(brief)
		s.holds(store.Running, a, "")
		s.ok(s.save(a, "late"))
		s.claimed(time.Hour, time.Minute)
	},
	"an answer expires, however often it is read": func(s *subject) {
		a := s.claimed(brief, time.Minute)
		s.ok(s.save(a, first))
		for ; time.Since(a.Expires) < 2*brief; time.Sleep(brief / 10) {
			if b := s.newcomer(); s.claim(b).Owner == b.Owner {
				if left := time.Until(a.Expires); left > brief/10 {
					s.Fatalf("the key was free %v early", left)
				}
				return
			}
		}
		s.claimed(time.Hour, time.Minute)
	},
	"an abandoned key expires": func(s *subject) {
		s.claimed(brief, brief/2)
		time.Sleep(2 * brief)
		s.claimed(time.Hour, time.Minute)
	},
	"a takeover fences the old owner, and can be repeated": func(s *subject) {
		a, b := s.in(store.Abandoned), s.newcomer()
		s.ok(s.takeOver(b, a.Owner), s.takeOver(b, a.Owner))
		s.powerless(a)
		s.holds(store.Running, b, "")
	},
	"one of many concurrent takeovers wins": func(s *subject) {
		from := s.in(store.Abandoned).Owner
		s.oneWins(func(a store.Attempt) error { return s.takeOver(a, from) })
	},
	"a takeover needs the very attempt that was seen abandoned": func(s *subject) {
		s.lost(s.takeOver(s.newcomer(), 1))
		a, b := s.in(store.Abandoned), s.newcomer()
		s.lost(s.takeOver(b, a.Owner+1))
		s.ok(s.renew(a))
		s.lost(s.takeOver(b, a.Owner))
		s.holds(store.Running, a, "")
	},
}
