// Package keys has the operator's commands: keys, which is package store/keys on the
// command line, and tasks.
package keys

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"

	"github.com/oapi-idempotency/oapi-idempotency/store"
	"github.com/oapi-idempotency/oapi-idempotency/store/keys"
)

// Run carries out the command line that follows the word "keys".
func Run(ctx context.Context, args []string, stdout io.Writer) error {
	cmd, err := parse(args)
	if err != nil {
		return misused("keys", usage, stdout, err)
	}
	var open connections
	defer open.close()
	records, err := open.records(ctx, cmd.where)
	if err != nil {
		return err
	}
	if records, err = cmd.seal.wrap(records); err != nil {
		return err
	}
	manager, err := keys.New(records)
	if err != nil {
		return err
	}
	var out printer = &textPrinter{w: stdout, where: cmd.where, blind: cmd.steps.where == ""}
	if cmd.json {
		out = jsonPrinter{stdout}
	}
	if cmd.verb == list {
		return cmd.list(ctx, manager, out)
	}
	if cmd.steps.where != "" {
		steps, err := open.steps(ctx, cmd.steps)
		if err != nil {
			return fmt.Errorf("-steps: %w", err)
		}
		manager = manager.WithSteps(steps)
	}
	return cmd.handle(ctx, manager, out)
}

// misused answers a command line that did not parse, or that asked for help.
func misused(name, usage string, stdout io.Writer, err error) error {
	if errors.Is(err, flag.ErrHelp) {
		_, err = io.WriteString(stdout, usage)
		return err
	}
	return fmt.Errorf("%s: %w\n\n%s", name, err, usage)
}

func (c command) list(ctx context.Context, manager *keys.Manager, out printer) error {
	for info, err := range manager.List(ctx, c.states...) {
		if err != nil && !errors.Is(err, store.ErrUnreadable) {
			return fmt.Errorf("the list is not complete: %w", err)
		}
		if err := out.listed(info, err); err != nil {
			return err
		}
	}
	return out.endList()
}

// handle carries out a verb that is about one key.
func (c command) handle(ctx context.Context, manager *keys.Manager, out printer) error {
	seen, err := manager.Show(ctx, c.key)
	if errors.Is(err, store.ErrUnreadable) {
		return fmt.Errorf("%w; if no later release wrote it, check what happened and delete %s", err, c.where.describe(c.key))
	} else if err != nil {
		return err
	}
	if c.verb == show {
		return out.shown(seen)
	}
	change, err := c.change(ctx, manager, seen)
	if err != nil {
		return errors.Join(out.shown(seen), c.explain(err))
	}
	return out.changed(c.verb, change)
}

func (c command) change(ctx context.Context, manager *keys.Manager, seen keys.Info) (keys.Change, error) {
	if c.verb == release {
		return manager.Release(ctx, seen, c.options)
	}
	// An answer that could be read is proof enough, and a free key gets none.
	if !c.options.Force && seen.Answer == nil && seen.Result == nil && seen.State != store.Free {
		if err := checkSeal(ctx, manager); err != nil {
			return keys.Change{}, err
		}
	}
	switch {
	case c.verb == erase && halfDone(seen) && !c.options.Force:
		return keys.Change{}, errHalfDone
	case c.verb == erase:
		return manager.Erase(ctx, seen)
	}
	return c.answer.resolve(ctx, manager, seen, c.options)
}

var errHalfDone = fmt.Errorf("%w, and without their results it can never finish", keys.ErrSteps)

// halfDone reports whether the key's request has steps, and is neither running nor finished.
func halfDone(info keys.Info) bool {
	return len(info.Journal.Steps) > 0 && (info.State == store.Abandoned || info.State == keys.Bound)
}

// explain adds to a refusal what the operator can do about it.
func (c command) explain(err error) error {
	var advice string
	switch running, done := errors.Is(err, keys.ErrRunning), errors.Is(err, keys.ErrDone); {
	case running && c.options.Undone != nil:
		advice = ", so its steps cannot be forgotten"
	case errors.Is(err, keys.ErrSteps) && c.verb == release:
		advice = "; -resume says that their effects stand, and -force with -undone for each that you have undone them all"
	case errors.Is(err, keys.ErrSteps) && c.verb == erase && !errors.Is(err, errHalfDone):
		advice = "; tasks list shows it"
	case running && c.verb == release:
		advice = ", and a retry would run beside it; -force overrules this"
	case done && c.verb == release:
		advice = ", and a retry would repeat its effect; -force overrules this"
	case running && c.verb == erase:
		advice = ", and has yet to store its answer; try again when it has"
	case running, done, errors.Is(err, errOtherSeal), errors.Is(err, keys.ErrSteps), errors.Is(err, keys.ErrKind):
		advice = "; -force overrules this"
	case errors.Is(err, keys.ErrNoSteps):
		advice = "; -steps names their database"
	case errors.Is(err, keys.ErrChanged):
		advice = "; look again"
	case errors.Is(err, keys.ErrFree):
		advice = ", so there is no request to answer"
	default:
		return err
	}
	return fmt.Errorf("not %sd: %w%s", c.verb, err, advice)
}
