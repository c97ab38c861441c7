package step

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/oapi-idempotency/oapi-idempotency/internal/core/attempt"
	"github.com/oapi-idempotency/oapi-idempotency/internal/step/table"
	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// A step is a handler's request for one, while that is under way.
type step struct {
	*Runner
	*journal
	name     string
	anyOrder bool
	// create fills in the entry of a step that has not committed.
	create func(table.Tx) error
	// revisit is called for one that has. The entry is stored if it gets another Attempt or State.
	revisit func() error
	entry   entry
	use     use

	// caller is that of the attempt's opening, while the step has its turn too.
	caller *step
	// ahead are statements of an opening that wait for the next round trip.
	ahead []table.Statement
	// looking says that the step's commit has failed, but may have taken effect.
	looking bool
	// witness, unless it is nil, may spare the step its call to the store.
	witness *table.Statement
}

// take waits for the attempt's turn. Unless it fails, the caller must call end.
func (s *step) take(ctx context.Context) error {
	limit := s.cfg.Patience
	if s.anyOrder {
		limit *= 30
	}
	if err := s.await(ctx, limit); errors.Is(err, errNested) {
		return s.Refuse(ctx, s.name, err)
	} else if err != nil {
		return s.fail(err)
	}
	if s.attempt.Report().Finding != 0 { // the handler may be making up for a step that did commit
		s.yield()
		return s.fail(fmt.Errorf("an earlier step ended the attempt; %w", ErrOverruled))
	}
	// A new task waits for its caller's turn before it has a connection, for which the step
	// that has that turn may be waiting.
	if s.caller = s.opening.caller; s.caller != nil {
		s.caller.witness = s.caller.findWitness(ctx)
		if err := s.caller.take(ctx); err != nil {
			s.yield()
			return err
		}
	}
	return nil
}

func (s *step) end() {
	if s.caller != nil {
		s.caller.end()
	}
	s.yield()
	s.sweepIfDue()
}

// run takes the step in the handler's transaction. Given none, it takes it in one of its
// own, and again after a conflict.
func (s *step) run(ctx context.Context, tx table.Tx) error {
	if err := s.take(ctx); err != nil {
		return err
	}
	defer s.end()
	var f *frame
	conflict := func(err error) bool { return tx == nil && table.IsConflict(err) && !errors.Is(err, ErrOverruled) }
	err := retry(ctx, conflict, func() error {
		f = s.frame(tx)
		return s.transact(ctx, f)
	})
	if err != nil && f.own && f.stage >= closing && !conflict(err) && !errors.Is(err, ErrOverruled) {
		err = s.lookUp(ctx, err)
	}
	if err != nil {
		return err
	}
	if f.own {
		s.use, s.opening = committed, opening{}
	}
	s.uses[s.name] = max(s.uses[s.name], s.use)
	return nil
}

var errAbsent = errors.New("it did not commit")

// lookUp runs the step again without its function, as its error may be that of a lost reply.
// So it waits for a commit that is under way, and then commits a write of its own, which
// waits for the standbys. It goes on after ctx has ended, and after any error, as the pool
// may hold dead connections.
func (s *step) lookUp(ctx context.Context, cause error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*s.cfg.Patience+5*time.Second)
	defer cancel()
	s.looking = true
	defer func() { s.looking = false }()
	err := retry(ctx, func(err error) bool { return !isAny(err, ErrOverruled, errAbsent) }, func() error { return s.transact(ctx, s.frame(nil)) })
	switch {
	case errors.Is(err, errAbsent):
		return s.fail(fmt.Errorf("%w: %w", errAbsent, cause))
	case err != nil && !errors.Is(err, ErrOverruled):
		return s.overrule(attempt.InDoubt, fmt.Errorf("it may have committed (%w), and looking it up failed: %w", cause, err))
	}
	return err
}

// transact is one try at the step.
func (s *step) transact(ctx context.Context, f *frame) (err error) {
	if f.own {
		s.witness = s.findWitness(ctx)
		begin := s.begin
		if s.opening.insert != nil && s.history == nil {
			begin = s.beginUnrivalled
		}
		if f.tx, err = begin(ctx, s.table.Own, f.open()); err != nil {
			return s.unlocked(err)
		}
	}
	defer func() {
		if f.torn {
			s.tear(ctx)
			err = s.overrule(attempt.Strayed, err)
		}
	}()
	err = f.run(ctx, func() error {
		if !f.own {
			if err := s.join(ctx, f); err != nil {
				return s.unlocked(err)
			}
		}
		changes, err := s.perform(ctx, f)
		if err != nil {
			return err
		}
		if !f.own && s.doors {
			if err := s.lockLate(ctx, f.tx); err != nil {
				return s.unlocked(err)
			}
		}
		// A key that is freed and claimed again expires later, and so must its rows.
		return s.record(ctx, f, s.history.save(s.table, s.attempt.Expires.UnixMilli(), changes...))
	})
	if f.own && err == nil {
		return ctx.Err() // told to cancel, PostgreSQL stops waiting for its standbys, and reports success
	}
	s.lent = s.lent || err == nil
	return err
}

// perform revisits or creates the step, and returns its entry if that is to be stored.
func (s *step) perform(ctx context.Context, f *frame) ([]entry, error) {
	switch earlier := s.history.byName[s.name]; {
	case s.history.torn != nil:
		return nil, s.stray(ctx, s.history.torn, errTorn)
	case earlier != nil:
		s.entry, s.use = *earlier, given
		if err := s.revisit(); err != nil || s.entry.Attempt == earlier.Attempt && s.entry.State == earlier.State {
			return nil, err
		}
		return []entry{s.entry}, nil
	case s.looking:
		return nil, errAbsent
	}
	s.entry, s.use = entry{Name: s.name, Attempt: s.token, AnyOrder: s.anyOrder}, joined
	if err := s.beginTask(ctx, f.tx); err != nil {
		return nil, err
	}
	if err := f.call(s.create); err != nil {
		return nil, err
	}
	return []entry{s.entry}, s.keepsToThePath(ctx)
}

// record closes the frame, if the attempt still has its key. It asks with the lock held: an
// attempt that takes the key after this must wait for the lock, and will see the step.
func (s *step) record(ctx context.Context, f *frame, writes []table.Statement) error {
	if s.witness != nil {
		checks, rest := s.table.Provided(*s.witness, writes, f.own)
		if err := f.close(ctx, checks, rest); !table.IsUnmet(err) || f.tx.Send(ctx, table.Asking.Restore) != nil {
			return err
		}
	}
	if err := s.confirm(ctx); err != nil {
		return err
	}
	return f.close(ctx, nil, writes)
}

func (s *step) confirm(ctx context.Context) error {
	switch err := s.attempt.Lease.Confirm(ctx); {
	case errors.Is(err, store.ErrLost):
		return s.overrule(attempt.Lost, err)
	case err != nil:
		return s.overrule(attempt.InDoubt, fmt.Errorf("asking whether the attempt still has its key: %w", err))
	}
	return nil
}

// keepsToThePath fails if the key's steps forbid a new one.
func (s *step) keepsToThePath(ctx context.Context) error {
	for _, other := range s.obstacles() {
		switch _, underWay := s.calling.Load(other.Name); {
		case !s.anyOrder && !other.AnyOrder && !s.knows(other):
			return s.stray(ctx, other, errors.New("an earlier attempt committed it, and this one has not asked for it; "+
				"a rerun must take the same steps in the same order, but for those under once.AnyOrder"))
		case other.State == unsettled && (!underWay || !s.anyOrder):
			return s.Refuse(ctx, s.name, fmt.Errorf("it cannot commit while the call %q has no result; return that call's error, "+
				"make a decline its result, and put steps that run beside it under once.AnyOrder", other.label()))
		}
	}
	return nil
}

// stray ends an attempt that cannot go on because of a step that has committed.
func (s *step) stray(ctx context.Context, other *entry, why error) error {
	s.log().ErrorContext(ctx, "idempotency: a step is refused because of one that has committed", "committed", other.label(), "error", why)
	return s.overrule(attempt.Strayed, fmt.Errorf("it is refused because of step %q: %w", other.label(), why))
}

// tear records that a part of the step may have committed without its mark.
func (s *step) tear(ctx context.Context) {
	s.log().ErrorContext(ctx, "idempotency: a step is in doubt", "error", errTorn)
	ctx, cancel := table.Cleanup(ctx)
	defer cancel()
	err := retry(ctx, func(err error) bool { return !errors.Is(err, errForeign) }, func() error {
		return s.table.Chore(ctx, func(tx table.Tx) ([]table.Statement, error) {
			if err := s.hold(ctx, tx); err != nil {
				return nil, err
			}
			if err := s.beginTask(ctx, tx); err != nil { // or the caller's retry would begin another task
				return nil, err
			}
			return s.history.save(s.table, s.attempt.Expires.UnixMilli(), entry{Name: s.name, State: torn}), nil
		})
	})
	if err != nil {
		s.log().ErrorContext(ctx, "idempotency: a step that is in doubt could not be marked, so a rerun may repeat its effect", "error", err)
	}
}

// keep puts the result in the entry, sealed where answers are.
func (s *step) keep(result []byte) {
	e := &s.entry
	e.Result, e.State = result, ""
	if _, ticket := s.awaited.Load(s.name); ticket { // see Await
		e.State = unfinished
	} else if sealer := s.attempt.Sealer; sealer != nil {
		if sealed := sealer.Seal(s.attempt.Key, s.name, result); !bytes.Equal(sealed, result) {
			e.Result, e.Sealed = nil, sealed
		}
	}
}

// result returns what the entry holds, if check passes it.
func (s *step) result(ctx context.Context, check Check) (result []byte, err error) {
	switch e, sealer := &s.entry, s.attempt.Sealer; {
	case e.State == erased:
		return nil, s.stray(ctx, e, errors.New("an operator has erased its result"))
	case e.Sealed == nil:
		result = e.Result
	case sealer == nil:
		err = errors.New("it is sealed, and the plugin's store is not a sealstore")
	default:
		result, err = sealer.Open(s.attempt.Key, s.name, e.Sealed)
	}
	if err == nil {
		err = check(result)
	}
	if err != nil { // which may quote the result
		s.log().ErrorContext(ctx, "idempotency: a step has committed, but its result cannot be unsealed or no longer fits its type")
		return nil, s.fail(fmt.Errorf("it has committed, but its stored result cannot be given: %w", err))
	}
	return result, nil
}

// overrule voids the handler's answer.
func (s *step) overrule(f attempt.Finding, cause error) error {
	if s.attempt.Find(f); f == attempt.InDoubt {
		s.log().Warn("idempotency: a step leaves its key in doubt", "error", cause)
	}
	return s.fail(fmt.Errorf("%w; %w", cause, ErrOverruled))
}

func (s *step) fail(cause error) error { return inStep(s.name, cause) }

func inStep(name string, cause error) error {
	if name == "" {
		return cause
	}
	return fmt.Errorf("once: step %q: %w", name, cause)
}

func (s *step) log() *slog.Logger {
	return s.cfg.Logger.With("record", s.attempt.Key.String(), "step", s.name)
}
