package step

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/oapi-idempotency/oapi-idempotency/internal/core/attempt"
	"github.com/oapi-idempotency/oapi-idempotency/internal/step/table"
	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// A journal is what the steps of one attempt share.
type journal struct {
	attempt *attempt.Run
	token   string
	turn    chan struct{} // full while a step runs
	turns   atomic.Int64  // how many have been taken
	runner  atomic.Pointer[Runner]
	calling sync.Map // has the names of the calls that are under way

	// awaited has the names of steps that leave the key unfinished once they commit.
	awaited sync.Map

	// The turn guards the rest.

	// opening is zero but for a new task, until a step of it is known to have committed.
	opening opening
	// history is the key's as it was last seen or written, which may not have committed.
	history *history
	uses    map[string]use
	// lent says that a transaction of the handler's may still have the key's row locked, and
	// lentDoor its door.
	lent, lentDoor bool
}

// A use is what has come of the handler's asking for a step. Zero is nothing.
type use int

const (
	given     use = iota + 1 // its result, in a transaction of the handler's
	joined                   // its function has run in such a transaction
	committed                // a transaction of its own, so the name is spent
)

func journalOf(a *attempt.Run) *journal {
	return attempt.Journal(a, func() *journal {
		return &journal{attempt: a, token: token(), turn: make(chan struct{}, 1), uses: map[string]use{}}
	})
}

var errNested = errors.New("one step cannot be called from within another")

// await takes the attempt's turn, unless one step keeps it for longer than limit.
func (j *journal) await(ctx context.Context, limit time.Duration) error {
	if len(j.turn) > 0 && withinAStep() {
		return errNested
	}
	for seen := int64(-1); seen != j.turns.Load(); {
		seen = j.turns.Load()
		select {
		case j.turn <- struct{}{}:
			j.turns.Add(1)
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(limit):
		}
	}
	return fmt.Errorf("another step of this request has run for %v: %w, and steps in goroutines need once.AnyOrder", limit, errNested)
}

func (j *journal) yield() { <-j.turn }

// withinAStep reports whether a step's function is on this goroutine's stack. A
// function is given no context, so nothing else tells nesting from waiting in line.
func withinAStep() bool {
	callers := make([]uintptr, 256)
	marker := runtime.FuncForPC(reflect.ValueOf((*frame).call).Pointer()).Name()
	for frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers)]); ; {
		if f, more := frames.Next(); f.Function == marker || !more {
			return f.Function == marker
		}
	}
}

// blank returns the row of a key that has no steps.
func (j *journal) blank() table.Row {
	a := j.attempt
	return table.Row{Key: a.Key, Fingerprint: a.Fingerprint[:], Expires: a.Expires.UnixMilli()}
}

// since returns the latest expiry of a row that no longer binds the key.
func (j *journal) since() int64 {
	return min(j.attempt.Started.UnixMilli(), j.attempt.Expires.UnixMilli()-1)
}

// read brings the journal up to date with the key's row. It reads the rest of the
// history only if someone else has written since it last did.
func (s *step) read(ctx context.Context, tx table.Tx, row table.Row) error {
	switch {
	case !row.Exists():
		s.history = newHistory(s.blank(), head{Operation: s.attempt.Operation})
	case !s.owns(row):
		return errForeign
	case s.history != nil && len(row.Steps) > 0 && bytes.Equal(s.history.row.Steps, row.Steps):
		s.history.row = row
	default:
		h, err := s.load(ctx, tx, row)
		if err != nil {
			return err
		}
		s.history = h
	}
	return nil
}

func (j *journal) owns(row table.Row) bool {
	a := j.attempt
	return bytes.Equal(row.Fingerprint, a.Fingerprint[:]) ||
		a.Former != nil && len(row.Fingerprint) == len(a.Fingerprint) && a.Former.Was(store.Fingerprint(row.Fingerprint))
}

// knows reports whether the handler has committed the step, or been given its result.
func (j *journal) knows(e *entry) bool {
	return e.State != torn && (e.Attempt == j.token || j.uses[e.Name] != 0)
}

// obstacles returns the steps that are unsettled, or were made in order and have not been asked for.
func (j *journal) obstacles() []*entry {
	h := j.history
	h.open = slices.DeleteFunc(h.open, func(e *entry) bool { return e.State != unsettled && (e.AnyOrder || j.knows(e)) })
	return h.open
}

// Trail is that of [attempt.Steps]. It takes the key's lock, and commits nothing.
func (r *Runner) Trail(ctx context.Context, a *attempt.Run) (trail attempt.Trail, err error) {
	s := &step{Runner: r, journal: journalOf(a)}
	if err := s.await(ctx, r.cfg.Patience); err != nil {
		return trail, fmt.Errorf("once: a step has outlived its handler: %w", err)
	}
	defer s.yield()
	err = retry(ctx, func(err error) bool {
		return !isAny(err, ErrOverruled, errBlocked, errOwnLock, errForeign, store.ErrUnreadable)
	}, func() error {
		tx, err := s.begin(ctx, r.table.Chores)
		if err == nil {
			table.Abort(ctx, tx)
		}
		return err
	})
	switch {
	case errors.Is(err, errForeign):
		return attempt.Trail{Foreign: true}, nil
	case err != nil:
		return trail, fmt.Errorf("once: looking for the key's steps: %w", s.unlocked(err))
	}
	for _, e := range s.history.steps {
		_, awaited := s.awaited.Load(e.Name)
		trail.Committed = true
		trail.Missed = trail.Missed || !s.knows(e)
		trail.Unfinished = trail.Unfinished || awaited || e.State == unsettled
		trail.Joined = trail.Joined || s.uses[e.Name] == joined
	}
	return trail, nil
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}
