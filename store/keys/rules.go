package keys

import (
	"errors"
	"fmt"
	"slices"

	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// The reasons for which a change is refused. With these, nothing was changed.
var (
	// ErrChanged means that the key is no longer as it was seen. Look again.
	ErrChanged = errors.New("the key has changed since it was shown")
	// ErrRunning means that a handler holds the key's lease.
	ErrRunning = errors.New("the request is still running")
	// ErrDone means that the key is bound to an answer.
	ErrDone = errors.New("the request has finished")
	// ErrFree means that the key is bound to no request that an answer could be for.
	ErrFree = errors.New("the key is not bound")
	// ErrSteps means that the change would contradict a step. See [Options].
	ErrSteps = errors.New("steps of the request have committed")
	// ErrNoSteps means that the key's server has steps, and the manager does not.
	ErrNoSteps = errors.New("the key's server has steps, which have not been looked at")
	// ErrKind means that an answer was given for a function, or a result for a route.
	ErrKind = errors.New("a route's key takes an answer, and a function's a result")
)

// Options say how far a change may go. The zero value is the safe one.
type Options struct {
	// Force allows the change of a Running or a Done key. A running handler then
	// loses its key, and may still have its effect. It also allows an answer that is a
	// failure although steps have committed, or any answer while one is unsettled,
	// unfinished or torn.
	Force bool

	// The release of a key that has steps needs one of these two, even with Force.

	// Resume says that the steps' effects stand. The retry skips them, and goes on.
	Resume bool
	// Undone names each of the steps, whose effects have all been undone. With Force,
	// they are forgotten and the retry starts again. The key must not be Running.
	Undone []string
}

func (o Options) allowState(state store.State) error {
	switch {
	case state == store.Running && !o.Force:
		return ErrRunning
	case state == store.Done && !o.Force:
		return ErrDone
	}
	return nil
}

// allowRelease fails unless the options say what has become of the steps.
func (o Options) allowRelease(steps []store.Step) error {
	switch undone := len(o.Undone) > 0; {
	case undone && o.Resume:
		return errors.New("a request cannot both resume and start again")
	case undone && !areAll(o.Undone, steps):
		return fmt.Errorf("%w: those named as undone must be all of them, and no others", ErrSteps)
	case undone && hasTask(steps):
		return errTask
	case undone && !o.Force:
		return fmt.Errorf("%w, and a retry would run them again", ErrSteps)
	case o.Resume && slices.ContainsFunc(steps, func(s store.Step) bool { return s.Torn || s.Erased }):
		return fmt.Errorf("%w, and no retry can go past one that is torn or erased", ErrSteps)
	case !undone && !o.Resume && len(steps) > 0:
		return fmt.Errorf("%w, and a retry would take their effects for granted", ErrSteps)
	}
	return nil
}

// allowAnswer fails if an answer would say more or less than the steps do, or is of the wrong kind.
func (o Options) allowAnswer(now Info, failure, suits bool) error {
	switch steps := now.Journal.Steps; {
	case now.State == store.Free:
		return ErrFree
	case o.Force:
	case failure && len(steps) > 0:
		return fmt.Errorf("%w, and a failure would hide their effects", ErrSteps)
	case slices.ContainsFunc(steps, func(s store.Step) bool { return s.Unsettled || s.Unfinished || s.Torn }):
		return fmt.Errorf("%w, and the outcome of one is not known", ErrSteps)
	case !suits:
		return ErrKind
	}
	return nil
}

var errTask = fmt.Errorf("%w, and one is a task that goes on; wait for it, or end it first", ErrSteps)

func hasTask(steps []store.Step) bool {
	return slices.ContainsFunc(steps, func(s store.Step) bool { return s.Unfinished })
}

func areAll(names []string, steps []store.Step) bool {
	var all []string
	for _, s := range steps {
		all = append(all, s.Name)
	}
	set := func(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
	return slices.Equal(set(names), set(all))
}
