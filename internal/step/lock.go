package step

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/oapi-idempotency/oapi-idempotency/internal/core/attempt"
	"github.com/oapi-idempotency/oapi-idempotency/internal/step/table"
	"github.com/oapi-idempotency/oapi-idempotency/store"
)

const (
	// rounds is how many times a step with a transaction of its own runs out of
	// patience before it gives up.
	rounds = 3
	// unhindered is the longest that a lock takes if it does not wait for another.
	unhindered = 25 * time.Millisecond
)

var (
	errBlocked = errors.New("an earlier attempt still has the key's lock")
	errOwnLock = errors.New("the key's lock is taken, most likely by this request's own transaction; commit that before the next step, or pass it to once.In")
	errForeign = errors.New("a different request has committed a step with this key")
)

// patiently sends statements that take locks, and waits for as long as its patience lasts. If
// that runs out, the error is errBlocked and tx has been rolled back.
func (r *Runner) patiently(ctx context.Context, tx table.Tx, statements []table.Statement) error {
	waiting, cancel := context.WithTimeout(ctx, r.cfg.Patience)
	defer cancel()
	err := tx.Send(waiting, statements...)
	if err != nil && ctx.Err() == nil && (waiting.Err() != nil || table.IsTimeout(err)) {
		table.Abort(ctx, tx)
		return errBlocked
	}
	return err
}

// lock locks one of the key's rows, marks the step as torn in it, and returns it as it was.
// One that has expired is as good as none.
func (s *step) lock(ctx context.Context, tx table.Tx, key store.Key, first ...table.Statement) (table.Row, error) {
	marked, began := s.marked(key), time.Now()
	row := marked
	switch err := s.patiently(ctx, tx, append(first, s.table.Lock(&row)...)); {
	case errors.Is(err, errBlocked):
		return row, cmp.Or(s.evict(ctx, time.Since(began)), err)
	case err != nil || !row.Exists() || row.Expires > s.since():
		return row, err
	}
	return table.Row{Key: key}, tx.Send(ctx, s.table.Put(marked)...)
}

func (s *step) marked(key store.Key) table.Row {
	row := s.blank()
	row.Key, row.Steps = key, head{Operation: s.attempt.Operation, Log: []entry{{Name: s.name, State: torn}}}.text()
	return row
}

// hold locks the key, and brings the journal up to date.
func (s *step) hold(ctx context.Context, tx table.Tx, first ...table.Statement) error {
	row, err := s.lock(ctx, tx, s.attempt.Key, first...)
	if err == nil {
		row, err = s.pastTheDoor(ctx, tx, row, s.since())
	}
	if err != nil {
		return err
	}
	return s.read(ctx, tx, row)
}

// begin begins a transaction that holds the key. Unless it fails, the caller must end that.
func (s *step) begin(ctx context.Context, o table.Options, first ...table.Statement) (table.Tx, error) {
	for blocked, narrowed := 0, false; blocked < rounds; {
		tx, err := s.table.Begin(ctx, o)
		if err != nil {
			return nil, err
		}
		began := time.Now()
		switch err := s.hold(ctx, tx, first...); {
		case errors.Is(err, errBlocked):
			blocked++
		case err != nil:
			table.Abort(ctx, tx)
			return nil, err
		case s.table.InnoDB && !narrowed && s.history.empty() && time.Since(began) > unhindered:
			// Whoever waited for an insert that was rolled back has the whole gap, and would
			// hold up other keys. In a new transaction it will not.
			table.Abort(ctx, tx)
			narrowed = true
		default:
			return tx, nil
		}
	}
	return nil, errBlocked
}

// evict ends the session of a stalled server that has kept the step waiting. Only
// the attempt that has the key may: so the other has lost it, and had nothing
// left to do but fail.
func (s *step) evict(ctx context.Context, waited time.Duration) error {
	if s.lent {
		return errOwnLock
	}
	if err := s.confirm(ctx); err != nil {
		return err
	}
	s.log().WarnContext(ctx, "idempotency: an earlier attempt holds up a step; its database session is ended if it has stalled")
	ctx, cancel := table.Cleanup(ctx)
	defer cancel()
	// One that has come to its commit has deleted the door, and one that has not has at
	// most read the key's row. At SERIALIZABLE that locks it too.
	err := s.table.Evict(ctx, s.attempt.Key, waited/2)
	if errors.Is(err, table.ErrNoWriter) && s.doors {
		if s.lentDoor {
			return errOwnLock
		}
		err = s.table.Evict(ctx, doorKey(s.attempt.Key), waited/2)
	}
	if err != nil && !errors.Is(err, table.ErrNoWriter) {
		s.log().ErrorContext(ctx, "idempotency: the database session of a stalled attempt could not be ended", "error", err)
	}
	return nil
}

// unlocked returns the error of a step that could not hold its key.
func (s *step) unlocked(err error) error {
	switch {
	case err == nil || errors.Is(err, ErrOverruled):
		return err
	case errors.Is(err, errForeign):
		return s.overrule(attempt.Reused, err)
	case errors.Is(err, errBlocked):
		return s.overrule(attempt.InDoubt, err)
	}
	return s.fail(fmt.Errorf("locking its row: %w", err))
}

// join opens the frame and holds the key in the handler's transaction. That cannot be begun
// again from here, so after one wait it only clears the way for a rerun.
//
// InnoDB would keep the key's row locked after the function has failed, and so hold up the
// handler's next step. There another row, the door, orders the attempts and bears the mark
// until [step.lockLate]. At SERIALIZABLE that is no help, as a read locks a row too, or its gap.
func (s *step) join(ctx context.Context, f *frame) error {
	key := s.attempt.Key
	if !s.table.InnoDB {
		return s.hold(ctx, f.tx, append(s.takeAhead(), f.open())...)
	}
	// After a deadlock that the handler has ignored, the lock's mark would commit by itself.
	if err := f.tx.Send(ctx, f.sp.Set, f.sp.Release); err != nil {
		return fmt.Errorf("checking that the transaction is still open: %w", err)
	}
	if s.doors {
		key = doorKey(key)
	}
	// Going back to before an insert would leave a lock on the gap, so the savepoint comes
	// after the lock, and the row is put back by hand.
	kept, err := s.lock(ctx, f.tx, key)
	if err == nil {
		f.tidy, err = s.table.Put(kept), f.tx.Send(ctx, f.open())
	}
	if err != nil {
		table.Abort(ctx, f.tx)
		return err
	}
	if !s.doors {
		s.lent = true
		return s.read(ctx, f.tx, kept)
	}
	s.lentDoor = true
	seen, err := s.readLive(ctx, f.tx, s.attempt.Key, s.since())
	if err != nil {
		return err
	}
	return s.read(ctx, f.tx, withMark(seen, kept))
}

// lockLate locks the key's own row for a step that came by the door. It fails unless that is
// as the step has seen it.
func (s *step) lockLate(ctx context.Context, tx table.Tx) error {
	row, err := s.lock(ctx, tx, s.attempt.Key)
	s.lent = true
	if err == nil && (row.Exists() == s.history.empty() || !bytes.Equal(row.Steps, s.history.row.Steps)) {
		err = tx.Send(ctx, table.Outdated)
	}
	return err
}

// pastTheDoor returns a key's row with the mark of its door, which is there only if a step is torn.
func (r *Runner) pastTheDoor(ctx context.Context, tx table.Tx, row table.Row, since int64) (table.Row, error) {
	if !r.doors {
		return row, nil
	}
	door, err := r.readLive(ctx, tx, doorKey(row.Key), since)
	return withMark(row, door), err
}

func withMark(row, door table.Row) table.Row {
	if !row.Exists() {
		door.Key = row.Key
		return door
	}
	if door.Exists() {
		row.Steps = slices.Concat(row.Steps, newline, door.Steps)
	}
	return row
}

// readLive reads a row, unless it had expired at since.
func (r *Runner) readLive(ctx context.Context, tx table.Tx, key store.Key, since int64) (table.Row, error) {
	row := table.Row{Key: key}
	if err := tx.Send(ctx, r.table.Read(&row)...); err != nil || row.Expires <= since {
		return table.Row{Key: key}, err
	}
	return row, nil
}
