package step

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/oapi-idempotency/oapi-idempotency/internal/step/table"
)

// A frame is the part of a transaction that is one step, from its savepoint on. It sees
// to it that the step is kept whole, is undone, or is known to be neither.
type frame struct {
	tx table.Tx
	sp *table.Savepoint
	// own says that the transaction is the step's, not the handler's.
	own    bool
	innoDB bool
	// tidy is sent when the frame ends, either way.
	tidy []table.Statement

	stage stage
	// torn says that some of the function's work may have committed by itself.
	torn bool
}

// A stage is how far a frame has come.
type stage int

const (
	unset    stage = iota // it has no savepoint yet
	set                   // it has not called the function
	failed                // or the function has not returned
	returned              // without an error
	closing               // its last statements have been sent
	released              // and its savepoint was still there
)

// frame returns one in the handler's transaction, or else for one that is yet to begin.
func (r *Runner) frame(tx table.Tx) *frame {
	return &frame{tx: tx, sp: r.table.Savepoint(), own: tx == nil, innoDB: r.table.InnoDB}
}

// reaching returns s, set to take the frame to a stage if it succeeds.
func (f *frame) reaching(next stage, s table.Statement) table.Statement {
	s.Done = func() { f.stage = next }
	return s
}

func (f *frame) open() table.Statement { return f.reaching(set, f.sp.Set) }

// call calls a function of the user's. [withinAStep] looks for it on the stack.
func (f *frame) call(fn func(table.Tx) error) error {
	f.stage = failed
	err := fn(f.tx)
	if err == nil {
		f.stage = returned
	}
	return err
}

// close sends the checks, and then the writes if the savepoint is still there. It commits
// a transaction that is the step's own.
func (f *frame) close(ctx context.Context, checks, writes []table.Statement) error {
	send := f.tx.Send
	if f.own {
		send = f.tx.Commit
	}
	f.stage = closing
	switch err := send(ctx, slices.Concat(checks, []table.Statement{f.reaching(released, f.sp.Release)}, f.tidy, writes)...); {
	case err == nil:
		return nil
	case f.stage == released || ctx.Err() != nil:
		return fmt.Errorf("once: committing a step: %w", err)
	default:
		return fmt.Errorf("once: a step has lost its transaction, as when its function ends tx, runs DDL in it, or ignores its errors: %w", err)
	}
}

var (
	errPanicked = errors.New("the step's function has panicked")
	errTorn     = errors.New("its transaction ended under its function, so a part of it may have committed; do not end tx, run DDL in it, or ignore its errors")
)

// run calls body, which closes the frame. If that fails or panics, it undoes the step.
func (f *frame) run(ctx context.Context, body func() error) (err error) {
	err = errPanicked
	defer func() {
		if err != nil && !f.undo(ctx, err) {
			table.Abort(ctx, f.tx) // so that nobody commits half a step
		}
		if f.torn {
			err = fmt.Errorf("once: a step is in doubt, as %w (%v)", errTorn, err) //nolint:errorlint // no conflict in it is to be retried
		}
	}()
	return body()
}

// undo reports whether the transaction is the handler's, and is as it was before the step.
func (f *frame) undo(ctx context.Context, cause error) bool {
	if f.stage == unset || f.stage == released {
		return f.stage == unset && !f.own
	}
	// Where the function stopped at what ended the transaction, nothing has run since.
	stopped := f.stage == failed && ctx.Err() != nil
	ctx, cancel := table.Cleanup(ctx)
	defer cancel()
	stopped = stopped || f.innoDB && (f.own || (table.IsConflict(cause) || table.IsTimeout(cause)) && table.JustLost(ctx, f.tx))
	// Restore goes alone, as a transaction that has failed can prepare nothing.
	if f.tx.Send(ctx, f.sp.Restore) == nil {
		return !f.own && f.tx.Send(ctx, append([]table.Statement{f.sp.Release}, f.tidy...)...) == nil
	}
	// A session that still answers has been running each statement as a transaction.
	f.torn = f.stage > set && !stopped && f.tx.Send(ctx, table.Statement{SQL: "SELECT 1"}) == nil
	return false
}

// plain is a step without a key, in the handler's transaction or else in its own.
func (r *Runner) plain(ctx context.Context, tx table.Tx, fn func(table.Tx) error) error {
	return retry(ctx, func(err error) bool { return tx == nil && table.IsConflict(err) }, func() (err error) {
		f := r.frame(tx)
		if f.own {
			if f.tx, err = r.table.Begin(ctx, r.table.Own); err != nil {
				return err
			}
		}
		err = f.run(ctx, func() error {
			if err := f.tx.Send(ctx, f.open()); err != nil {
				return err
			}
			if err := f.call(fn); err != nil {
				return err
			}
			return f.close(ctx, nil, nil)
		})
		if f.stage == released && errors.Is(err, table.ErrWarned) { // which a plain transaction does not hear
			return nil
		}
		return err
	})
}
