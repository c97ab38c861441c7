package step

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/oapi-idempotency/oapi-idempotency/internal/core/attempt"
	"github.com/oapi-idempotency/oapi-idempotency/internal/step/table"
	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// This file has what tasks need of steps; see package jobs. They run only on PostgreSQL.

// An opening is what the first step of a new task commits beside its own work.
type opening struct {
	insert *table.Statement // of the job
	caller *step            // nil if it has no key
}

// ErrOpened means that the caller's step has committed for another run of the task.
var ErrOpened = errors.New("another attempt has begun the task")

// Open has insert run in any step that would be the first of the task, as a part of that. The
// ticket, which is asked for afterwards, becomes the result of the named step of ctx.
func (r *Runner) Open(ctx context.Context, name string, task *attempt.Run, insert table.Statement, ticket func() []byte) error {
	caller, err := r.newStep(ctx, "", name)
	if caller != nil {
		caller.revisit = func() error { return caller.fail(ErrOpened) }
		caller.create = func(table.Tx) error {
			caller.entry.Result, caller.entry.State = ticket(), unfinished
			return nil
		}
	}
	journalOf(task).opening = opening{&insert, caller}
	return err
}

// opens reports whether s would be the first step of a task.
func (s *step) opens() bool { return s.opening.insert != nil && s.history.empty() }

// beginUnrivalled is [step.begin] for the first try at a new task's first step. Nobody else
// knows that key yet, so its lock can wait for the round trip of [step.beginTask].
func (s *step) beginUnrivalled(ctx context.Context, o table.Options, first ...table.Statement) (table.Tx, error) {
	tx, err := s.table.Begin(ctx, o)
	if err != nil {
		return nil, err
	}
	s.ahead = slices.Concat(first, s.table.Lock(new(s.marked(s.attempt.Key))))
	return tx, s.read(ctx, tx, table.Row{})
}

func (s *step) takeAhead() (ahead []table.Statement) {
	ahead, s.ahead = s.ahead, nil
	return ahead
}

func (s *step) beginTask(ctx context.Context, tx table.Tx) error {
	if !s.opens() {
		return nil
	}
	ahead := append(s.takeAhead(), *s.opening.insert)
	if s.caller == nil {
		return tx.Send(ctx, ahead...)
	}
	s.caller.ahead = ahead
	return s.caller.transact(ctx, s.frame(tx))
}

// Await says whether the named step of a, once it has committed, stands for a task whose
// result a has not been given. The result of such a step is a ticket, which is not sealed,
// so that [Runner.Retire] needs no keyring.
func Await(a *attempt.Run, name string, awaited bool) {
	if awaited {
		journalOf(a).awaited.Store(name, true)
	} else {
		journalOf(a).awaited.Delete(name)
	}
}

// peek returns a key's history, expired or not, without its lock.
func (r *Runner) peek(ctx context.Context, tx table.Tx, key store.Key) (*history, error) {
	row := table.Row{Key: key}
	if err := tx.Send(ctx, r.table.Peek(&row)); err != nil {
		return nil, err
	}
	return r.load(ctx, tx, row)
}

// Results returns what each of a key's steps holds unsealed, by name. It waits for nothing.
func (r *Runner) Results(ctx context.Context, tx table.Tx, key store.Key) (map[string][]byte, error) {
	h, err := r.peek(ctx, tx, key)
	if err != nil {
		return nil, err
	}
	results := make(map[string][]byte, len(h.byName))
	for name, e := range h.byName {
		results[name] = e.Result
	}
	return results, nil
}

// Committed returns the steps of a key. It waits for nothing.
func (r *Runner) Committed(ctx context.Context, tx table.Tx, key store.Key) ([]store.Step, error) {
	h, err := r.peek(ctx, tx, key)
	if err != nil {
		return nil, err
	}
	return h.public(), nil
}

// endOfTask names the only step that is left of a task that has ended.
const endOfTask = "the end of its task"

// ErrNotBegun is for a refusal by a task that has yet to commit its first step.
var ErrNotBegun = errors.New("the task has not begun")

// An End is what the end of a task commits.
type End struct {
	// Expires is until when no more of its steps can commit.
	Expires time.Time
	// Caller, unless it is empty, is the key whose Step has the ticket.
	Caller []byte
	Step   string
	// Close returns the statement that removes the job, and the ticket as it is and as it is
	// to be. A task without steps has a job only by the time that it is called.
	Close func() (remove table.Statement, ticket, next []byte)
}

// lockCaller returns the statements that lock the caller's row, if there is a caller.
func (r *Runner) lockCaller(end End) (*table.Row, []table.Statement) {
	if len(end.Caller) != len(store.Key{}) {
		return nil, nil
	}
	row := unowned(store.Key(end.Caller))
	return &row, r.table.Lock(&row)
}

// Finish is [Runner.Retire] for a task's own attempt, which has come to a result or else
// to a refusal. It fails where a new step would, and for a refusal that may hide an effect.
// It needs no lease: it sees all steps under their lock, and no other run can add to them.
func (r *Runner) Finish(ctx context.Context, a *attempt.Run, refusal bool, end End) error {
	s := &step{Runner: r, journal: journalOf(a), name: endOfTask}
	if err := s.take(ctx); err != nil {
		return err
	}
	defer s.end()
	return r.chore(ctx, func(tx table.Tx) ([]table.Statement, error) {
		var late []table.Statement
		caller, early := r.lockCaller(end)
		if s.opening.insert != nil { // which may yet have to write the ticket, and so may deadlock with another end
			early, late = nil, early
		}
		err := s.unlocked(s.hold(ctx, tx, early...))
		switch {
		case err != nil:
		case !s.opens():
			err = s.mayEnd(ctx, refusal)
		case refusal:
			err = ErrNotBegun
		default:
			err = s.beginTask(ctx, tx)
		}
		if err == nil {
			err = r.patiently(ctx, tx, late)
		}
		if err != nil {
			return nil, err
		}
		return r.bury(ctx, tx, s.history, caller, end)
	})
}

func (s *step) mayEnd(ctx context.Context, refusal bool) error {
	for _, e := range s.history.steps {
		switch _, awaited := s.awaited.Load(e.Name); {
		case e.State == torn:
			return s.stray(ctx, e, errTorn)
		case refusal && !s.knows(e):
			return s.stray(ctx, e, errors.New("a final error may hide it, as this run has not asked for it"))
		case refusal && awaited && s.attempt.Report().Override != attempt.Keep:
			return s.Refuse(ctx, s.name, fmt.Errorf("a final error may hide what %q does, which has given no result; if that is meant, call idem.Keep", e.Name))
		}
	}
	return s.keepsToThePath(ctx)
}

// Retire removes the steps of a task, and gives its caller the next ticket.
func (r *Runner) Retire(ctx context.Context, key store.Key, end End) error {
	return r.chore(ctx, func(tx table.Tx) ([]table.Statement, error) {
		caller, lock := r.lockCaller(end)
		h, err := r.inspect(ctx, tx, key, lock...)
		if err != nil {
			return nil, err
		}
		return r.bury(ctx, tx, h, caller, end)
	})
}

// bury leaves a row with the fingerprint of no request. So any step of a run that has
// stalled or been overtaken is refused, with the finding [attempt.Reused].
func (r *Runner) bury(ctx context.Context, tx table.Tx, task *history, caller *table.Row, end End) ([]table.Statement, error) {
	tombstone := unowned(task.row.Key)
	tombstone.Expires, tombstone.Steps = end.Expires.UnixMilli(), head{Log: []entry{{Name: endOfTask, State: erased}}}.text()
	remove, ticket, next := end.Close()
	writes := slices.Concat([]table.Statement{remove}, task.head.dropPages(r.table, tombstone.Key), r.table.Put(tombstone))
	if caller == nil {
		return writes, nil
	}
	h, err := r.load(ctx, tx, *caller)
	if err != nil {
		return nil, fmt.Errorf("the steps of its caller: %w", err)
	}
	var swapped []entry
	if e := h.byName[end.Step]; e != nil && bytes.Equal(e.Result, ticket) { // or it has been erased, say
		swapped = []entry{*e}
		swapped[0].Result, swapped[0].State = next, ""
	}
	return append(writes, h.save(r.table, 0, swapped...)...), nil
}
