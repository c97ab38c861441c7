// Package keys is for the person on call, an admin page or a reconciliation job: it
// finds the idempotency keys whose outcome is in doubt, and settles them. The
// command "oapi-idempotency keys" is built on it.
//
// Give [New] the same store as the servers, with the same seal if they have one,
// and [Manager.WithSteps] their steps if they have any.
// [Manager.List] and [Manager.Show] say what is known of keys. For an abandoned one,
// find out from your own data whether its request had its effect. If it did,
// [Manager.Resolve] stores the answer that the caller's retry will get. If it did
// not, [Manager.Release] lets the retry run. [Manager.Erase] drops an answer that
// holds personal data.
//
// Each change takes the [Info] on which it was decided, and is made only if the key
// still has that state and that attempt. So it never overwrites what a server has
// done meanwhile.
package keys

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/oapi-idempotency/oapi-idempotency/internal/format/attemptid"
	"github.com/oapi-idempotency/oapi-idempotency/internal/format/owner"
	"github.com/oapi-idempotency/oapi-idempotency/internal/format/result"
	"github.com/oapi-idempotency/oapi-idempotency/internal/format/scopes"
	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// A Manager looks into a store and corrects it. It is safe for concurrent use.
type Manager struct {
	store store.Store
	admin store.Admin
	steps store.JournalAdmin // or nil
}

// New returns a manager for s. Its error wraps [errors.ErrUnsupported] if
// [store.As] finds no [store.Admin] in s.
func New(s store.Store) (*Manager, error) {
	admin, ok := store.As[store.Admin](s)
	if !ok {
		return nil, fmt.Errorf("keys: %w: %T is not a store.Admin; if it wraps one and passes records on unchanged, give it a method Unwrap() store.Store",
			errors.ErrUnsupported, s)
	}
	return &Manager{store: s, admin: admin}, nil
}

// WithSteps returns a manager that also sees the steps that the servers' plugins
// were given. Without them it changes no key of such a plugin; see [ErrNoSteps].
func (m *Manager) WithSteps(steps store.JournalAdmin) *Manager {
	return &Manager{store: m.store, admin: m.admin, steps: steps}
}

// OfFunction returns the hash of a key with which a function of package funcplugin is called.
func OfFunction(service, function, key string) store.Key {
	return store.NewKey(scopes.OfFunction(service, function), key)
}

// OfPath is [store.NewKey] for an operation that says perPath. The path is the
// request's, without its escapes and its query.
func OfPath(scope []string, path, key string) store.Key {
	return store.NewKey(scopes.OfPath(scope, path), key)
}

// Bound is the state of a key that has steps but no record, as after a flush of the
// store. The same request goes on after those steps, and any other is refused.
const Bound store.State = "bound"

// Finished is the state of an abandoned key whose steps were all tasks, which a worker
// has ended. It is not in doubt: its retry gets their results.
const Finished store.State = "finished"

// An Info is what is known of a key. Of a Free one, that is only Key and State.
type Info struct {
	// Key is the hash that [store.NewKey] makes, and that logs call the record.
	Key store.Key
	// State may also be [Bound] or [Finished].
	State store.State
	// Owner tells the attempt that has the key from any other. A change reads only
	// Key, State and Owner, so those are all that a form need carry.
	Owner store.Owner
	// AttemptID is the id that the handler was given.
	AttemptID string
	Expires   time.Time
	// Origin says where to look for a Running or Abandoned attempt in the logs. It is
	// zero if the attempt's server or the store did not keep it.
	Origin store.Origin
	// Answer is what a Done key replays. It is nil in a list, for a key that is
	// unreplayable, and where AnswerErr is set.
	Answer *Answer
	// Function is set if the record is known to be that of a function's call.
	Function bool
	// Result is to a function what Answer is to a route.
	Result *Result
	// AnswerErr says why the stored answer cannot be read: it is damaged, or sealed
	// with a key that the store lacks.
	AnswerErr error
	// Journal has the key's steps. It is zero in a list.
	Journal store.Journal

	fingerprint store.Fingerprint
}

// List yields the bound keys that are in one of the states, or all of them, in no
// order. It reads a page at a time, so it suits a store of any size, and keys may
// be changed while it runs. One that is may be missed or come twice.
//
// A record that cannot be read is yielded as its Key with an error that wraps
// [store.ErrUnreadable], and the list goes on. Any other error ends it.
func (m *Manager) List(ctx context.Context, states ...store.State) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		var recorded []store.State
		for _, state := range states {
			recorded = append(recorded, asRecorded(state))
		}
		for e, err := range m.admin.List(ctx, recorded...) {
			info := Info{Key: e.Key}
			if err == nil {
				info = describe(e.Key, e.Record)
			}
			if wanted := err != nil || len(states) == 0 || slices.Contains(states, info.State); wanted && !yield(info, err) {
				return
			}
		}
	}
}

// Show returns what is known of a key, which may be Free.
func (m *Manager) Show(ctx context.Context, key store.Key) (Info, error) {
	held, err := m.admin.Inspect(ctx, key)
	info := describe(key, held)
	switch {
	case errors.Is(err, store.ErrUnreadable) && held.State == store.Done: // its seal did not open
		info.AnswerErr = err
	case err != nil:
		return Info{}, err
	case held.State == store.Done:
		info.decode(held.Answer)
	}
	if m.steps == nil {
		return info, nil
	}
	journal, err := m.steps.Journal(ctx, key)
	if err != nil {
		return Info{}, fmt.Errorf("reading the key's steps: %w", err)
	}
	return info.with(journal), nil
}

// describe says all that a record does, but for its answer.
func describe(key store.Key, r store.Record) Info {
	if r.State == store.Free {
		return Info{Key: key, State: store.Free}
	}
	if r.State == store.Abandoned && owner.IsFinished(r.Owner) {
		r.State = Finished
	}
	return Info{
		Key: key, State: r.State, Owner: r.Owner, AttemptID: attemptid.New(key, r.Fingerprint), Expires: r.Expires,
		Origin: r.Origin, Function: result.IsOrigin(r.Origin.RequestID), fingerprint: r.Fingerprint,
	}
}

// asRecorded returns a store's name for the state.
func asRecorded(state store.State) store.State {
	if state == Finished {
		return store.Abandoned
	}
	return state
}

// with adds the key's steps, which bind it if no record does.
func (info Info) with(journal store.Journal) Info {
	if info.Journal = journal; info.State == store.Free && len(journal.Steps) > 0 {
		info.State, info.Expires, info.fingerprint = Bound, journal.Expires, journal.Fingerprint
	}
	return info
}
