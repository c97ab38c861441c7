package storetest

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// RunAdmin tests the [store.Admin] that [store.As] finds in s, and fails if there
// is none. Like [Run], it uses keys of its own.
func RunAdmin(t *testing.T, s store.Store) {
	admin, ok := store.As[store.Admin](s)
	if !ok {
		t.Fatalf("%T is not a store.Admin, and does not unwrap to one", s)
	}
	run(t, adminChecks, func(t *testing.T) adminSubject { return adminSubject{newSubject(t, s), admin} })
}

var adminChecks = map[string]func(adminSubject){
	"a key is shown in each state, with the origin of the attempt that has it": func(s adminSubject) {
		s.isFree()
		a, b := s.newcomer(), s.newcomer()
		a.Origin = store.Origin{Operation: "POST /payments/{id}", RequestID: "req \x00\xff'é", Started: time.UnixMilli(1790000000123)}
		b.Origin = store.Origin{Operation: "createPayment", Started: time.UnixMilli(1790000015456)}
		s.claim(a)
		s.claim(b)
		s.shows(store.Running, a, "")
		s.ok(s.abandon(a))
		s.shows(store.Abandoned, a, "")
		s.ok(s.takeOver(b, a.Owner))
		s.lost(s.abandon(a))
		s.shows(store.Running, b, "")
		s.ok(s.release(b))
		plain := s.claimed(time.Hour, time.Minute)
		s.shows(store.Running, plain, "")
		s.ok(s.abandon(plain))
		s.shows(store.Abandoned, plain, "")
		s.ok(s.save(plain, first))
		s.shows(store.Done, plain, first)
		s.ok(s.release(plain))
		s.isFree()
	},
	"an expired key is free": func(s adminSubject) {
		s.claimed(brief, brief/2)
		time.Sleep(2 * brief)
		s.isFree()
	},
	"a list has every key, and can be left early": func(s adminSubject) {
		missing := map[store.Key]bool{}
		for range 150 {
			s.key[0]++
			missing[s.claimed(time.Hour, time.Hour).Key] = true
		}
		for e := range s.admin.List(s.Context(), store.Running, store.Done) {
			delete(missing, e.Key)
		}
		if len(missing) > 0 {
			s.Fatalf("the list lacks %d keys", len(missing))
		}
		for range s.admin.List(s.Context()) {
			break // the runtime panics if the list goes on
		}
	},
	"an answer replaces an abandoned attempt or an answer, and nothing late undoes that": func(s adminSubject) {
		for _, state := range []store.State{store.Abandoned, store.Done} {
			a := s.in(state)
			seen, b := s.inspect(), successor(a)
			s.ok(s.replace(seen, store.Done, b))
			if err := s.replace(seen, store.Done, b); err != nil {
				s.lost(err)
			}
			s.powerless(a)
			s.lost(s.save(a, first), s.takeOver(s.newcomer(), a.Owner))
			s.holds(store.Done, b, resolved)
			s.shows(store.Done, b, resolved)
		}
	},
	"a replacement expires": func(s adminSubject) {
		b := successor(s.in(store.Abandoned))
		b.Expires = after(brief)
		s.ok(s.replace(s.inspect(), store.Done, b))
		time.Sleep(2 * brief)
		s.isFree()
	},
	"a freed key is not bound again by a late renewal": func(s adminSubject) {
		a := s.in(store.Abandoned)
		s.ok(s.replace(s.inspect(), store.Free, successor(a)))
		s.lost(s.renew(a))
		s.isFree()
		s.claimed(time.Hour, time.Minute)
	},
	"a record that has changed since it was seen is not replaced": func(s adminSubject) {
		a := s.in(store.Abandoned)
		seen := s.inspect()
		stays := func(state store.State, a store.Attempt, answer string) {
			s.Helper()
			s.lost(s.replace(seen, store.Done, successor(a)), s.replace(seen, store.Free, successor(a)))
			s.holds(state, a, answer)
		}
		s.ok(s.renew(a))
		stays(store.Running, a, "")
		s.ok(s.save(a, "late"))
		stays(store.Done, a, "late")
		s.ok(s.release(a))
		b := s.claimed(time.Hour, time.Minute)
		s.ok(s.abandon(b))
		stays(store.Abandoned, b, "")
	},
	"of a replacement and a late answer, one wins": func(s adminSubject) {
		for range 20 {
			a := s.in(store.Abandoned)
			seen, b := s.inspect(), successor(a)
			saved := make(chan error)
			go func() { saved <- s.save(a, "late") }()
			won, losses := s.winner([]error{s.replace(seen, store.Done, b), <-saved})
			if s.lost(losses...); won == 0 {
				s.holds(store.Done, b, resolved)
			} else {
				s.holds(store.Done, a, "late")
			}
		}
	},
}

// An adminSubject is a subject as an operator sees it.
type adminSubject struct {
	*subject
	admin store.Admin
}

func (s adminSubject) inspect() store.Record {
	s.Helper()
	held, err := s.admin.Inspect(s.Context(), s.key)
	s.ok(err)
	return held
}

// listed looks for the key in a list.
func (s adminSubject) listed(states ...store.State) (_ store.Record, found bool) {
	s.Helper()
	for e, err := range s.admin.List(s.Context(), states...) {
		if e.Key == s.key || !errors.Is(err, store.ErrUnreadable) {
			s.ok(err)
		}
		if e.Key == s.key {
			return e.Record, true
		}
	}
	return store.Record{}, false
}

func (s adminSubject) isFree() {
	s.Helper()
	if held := s.inspect(); held.State != store.Free {
		s.Fatalf("the key is %s, want it free", held.State)
	}
	if _, found := s.listed(); found {
		s.Fatal("a free key is listed")
	}
}

// shows checks what Inspect and List say of the key.
func (s adminSubject) shows(state store.State, a store.Attempt, answer string) {
	s.Helper()
	describes := func(held store.Record, answer string) {
		s.Helper()
		s.expect(held, state, a, answer)
		got, want := held.Origin, a.Origin
		if state != store.Done && (got.Operation != want.Operation || got.RequestID != want.RequestID || !got.Started.Equal(want.Started)) {
			s.Fatalf("the origin is %q, want %q", got, want)
		}
	}
	describes(s.inspect(), answer)
	for _, states := range [][]store.State{nil, {state}} {
		held, _ := s.listed(states...)
		describes(held, "")
	}
	others := slices.DeleteFunc([]store.State{store.Running, store.Abandoned, store.Done}, func(o store.State) bool { return o == state })
	if _, found := s.listed(others...); found {
		s.Fatalf("a key that is %s is listed among those that are %s", state, others)
	}
}

// successor returns a with an owner of its own.
func successor(a store.Attempt) store.Attempt {
	a.Owner = store.Owner(rand.Uint64())
	return a
}

const resolved = "an operator's answer"

func (s adminSubject) replace(seen store.Record, state store.State, by store.Attempt) error {
	next := store.Record{State: state, Owner: by.Owner, Fingerprint: by.Fingerprint, Expires: by.Expires}
	if state == store.Done {
		next.Answer = []byte(resolved)
	}
	return s.admin.Replace(s.Context(), s.key, seen, next)
}
