package keys

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/oapi-idempotency/oapi-idempotency/internal/format/answer"
	"github.com/oapi-idempotency/oapi-idempotency/internal/format/owner"
	"github.com/oapi-idempotency/oapi-idempotency/internal/format/result"
	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// A Change says what was done to a key.
type Change struct {
	// Made is false if there was nothing to do.
	Made          bool
	Before, After Info
}

// Release frees an abandoned key, so that the next request with it runs. It is for
// a request that had no effect outside its steps. A free key is left as it is.
//
// Make sure first that the attempt's server is dead or has moved on. One that is
// only stalled can still finish its handler.
func (m *Manager) Release(ctx context.Context, seen Info, opts Options) (Change, error) {
	now, err := m.confirm(ctx, seen)
	switch err = cmp.Or(err, opts.allowState(now.State), opts.allowRelease(now.Journal.Steps)); {
	case err != nil:
	case len(opts.Undone) > 0:
		return m.forget(ctx, now, opts.Undone)
	case now.State != store.Free && now.State != Bound:
		return m.replace(ctx, now, store.Free, nil, now.Journal)
	}
	return unchanged(now, err)
}

// Resolve stores the answer to an abandoned key's request. It is for a request that
// did have its effect. Until the key expires, the same request gets that answer as
// a replay, no further step of it runs, and a late answer of the attempt's own is not stored.
func (m *Manager) Resolve(ctx context.Context, seen Info, a Answer, opts Options) (Change, error) {
	stored, err := a.storable()
	if err != nil {
		return Change{}, fmt.Errorf("the answer cannot be replayed: %w", err)
	}
	now, err := m.confirm(ctx, seen)
	if err = cmp.Or(err, opts.allowState(now.State), opts.allowAnswer(now, a.Status >= http.StatusBadRequest, !now.Function)); err != nil {
		return unchanged(now, err)
	}
	if now.Answer != nil {
		stored.RequestID = cmp.Or(stored.RequestID, now.Answer.RequestID)
	}
	stored.RequestID = cmp.Or(stored.RequestID, now.Origin.RequestID)
	return m.replace(ctx, now, store.Done, stored.Encode(), now.Journal)
}

// ResolveFunction is [Manager.Resolve] for the call of a function.
func (m *Manager) ResolveFunction(ctx context.Context, seen Info, r Result, opts Options) (Change, error) {
	stored, err := r.encode()
	if err != nil {
		return Change{}, fmt.Errorf("the result cannot be stored: %w", err)
	}
	now, err := m.confirm(ctx, seen)
	suits := now.Function || now.Answer == nil && now.Origin.Operation == ""
	if err = cmp.Or(err, opts.allowState(now.State), opts.allowAnswer(now, r.Value == nil, suits)); err != nil {
		return unchanged(now, err)
	}
	return m.replace(ctx, now, store.Done, stored, now.Journal)
}

// Erase drops a key's stored answer, headers included, and the results of its steps.
// The key stays bound: a retry gets an error, and repeats nothing. So a request that
// is half done can then only be resolved. A Running key is about to have an answer,
// and gives [ErrRunning]. One whose task is unfinished, and so still needs its input and
// its results, gives [ErrSteps].
func (m *Manager) Erase(ctx context.Context, seen Info) (Change, error) {
	now, err := m.confirm(ctx, seen)
	switch {
	case err != nil:
		return unchanged(now, err)
	case now.State == store.Running:
		return unchanged(now, ErrRunning)
	case hasTask(now.Journal.Steps):
		return unchanged(now, errTask)
	}
	journal := now.Journal
	if m.steps != nil { // even expired steps may have results, until they are swept
		if err = m.steps.EraseResults(ctx, now.Key); err == nil {
			journal, err = m.steps.Journal(ctx, now.Key)
		}
	}
	switch {
	case err != nil:
		return Change{Before: now}, mayHaveChanged(err)
	case now.Answer == nil && now.Result == nil && now.AnswerErr == nil:
		return Change{Made: !slices.Equal(now.Journal.Steps, journal.Steps), Before: now, After: now.with(journal)}, nil
	case now.Function:
		return m.replace(ctx, now, store.Done, result.Result{Kind: result.Erased}.Encode(), journal)
	}
	return m.replace(ctx, now, store.Done, answer.Answer{}.Encode(), journal)
}

// confirm reads the key again, and fails unless it is as it was seen, and is seen whole.
func (m *Manager) confirm(ctx context.Context, seen Info) (Info, error) {
	now, err := m.Show(ctx, seen.Key)
	switch {
	case err != nil:
	case now.State != seen.State || now.Owner != seen.Owner:
		err = ErrChanged
	case m.steps == nil && owner.HasSteps(now.Owner):
		err = ErrNoSteps
	}
	return now, err
}

// successor returns an attempt at the key's request, with an owner of its own.
func (info Info) successor() store.Attempt {
	hasSteps := owner.HasSteps(info.Owner) || len(info.Journal.Steps) > 0
	return store.Attempt{Key: info.Key, Owner: owner.New(hasSteps), Fingerprint: info.fingerprint, Expires: info.Expires, Origin: info.Origin}
}

// replace gives the key another record. Its steps are then those of journal.
func (m *Manager) replace(ctx context.Context, now Info, state store.State, stored []byte, journal store.Journal) (_ Change, err error) {
	a := now.successor()
	next := store.Record{State: state, Owner: a.Owner, Fingerprint: a.Fingerprint, Expires: a.Expires, Answer: stored}
	after := describe(now.Key, next).with(journal)
	if state == store.Done {
		after.decode(stored)
	}
	if now.State == Bound {
		err = m.store.Save(ctx, a, stored)
	} else {
		held := store.Record{State: asRecorded(now.State), Owner: now.Owner, Fingerprint: now.fingerprint, Expires: now.Expires}
		err = m.admin.Replace(ctx, now.Key, held, next)
	}
	if err != nil {
		switch found, lookErr := m.Show(ctx, now.Key); {
		case lookErr == nil && found.State == after.State && found.Owner == after.Owner: // only the reply was lost
		case errors.Is(err, store.ErrLost):
			return unchanged(found, ErrChanged)
		default:
			return Change{Before: now}, mayHaveChanged(err)
		}
	}
	return Change{Made: true, Before: now, After: after}, nil
}

// forget removes a key's steps and frees it. Meanwhile no retry can run: it would
// skip a step that was undone, or have a new one removed under it.
func (m *Manager) forget(ctx context.Context, now Info, undone []string) (Change, error) {
	switch now.State {
	case store.Running:
		return unchanged(now, ErrRunning)
	case store.Done:
		if err := m.steps.Forget(ctx, now.Key); err != nil {
			return Change{Before: now}, mayHaveChanged(err)
		}
		return m.replace(ctx, now, store.Free, nil, store.Journal{})
	}
	a := now.successor()
	a.Lease = 2 * time.Minute
	ctx, cancel := context.WithTimeout(ctx, a.Lease/2)
	defer cancel()
	if err := m.hold(ctx, now, a); errors.Is(err, store.ErrLost) {
		return Change{Before: now}, ErrChanged
	} else if err != nil {
		return Change{Before: now}, err
	}
	journal, err := m.steps.Journal(ctx, now.Key)
	if err == nil && !areAll(undone, journal.Steps) {
		err = ErrChanged
	}
	if err == nil {
		err = mayHaveChanged(m.steps.Forget(ctx, now.Key))
	}
	if err != nil {
		putBack := m.store.Renew
		if a.Lease = 0; now.State == Bound {
			putBack = m.store.Release
		}
		return Change{Before: now}, errors.Join(err, putBack(context.WithoutCancel(ctx), a))
	}
	return Change{Made: true, Before: now, After: Info{Key: now.Key, State: store.Free}}, mayHaveChanged(m.store.Release(ctx, a))
}

// hold takes an abandoned or a Bound key as a retry would.
func (m *Manager) hold(ctx context.Context, now Info, a store.Attempt) error {
	if now.State != Bound {
		return m.store.TakeOver(ctx, a, now.Owner)
	}
	held, err := m.store.Claim(ctx, a)
	if err == nil && held.Owner != a.Owner {
		return store.ErrLost
	}
	return err
}

func unchanged(now Info, err error) (Change, error) { return Change{Before: now, After: now}, err }

func mayHaveChanged(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the change may or may not have been made: %w", err)
}
