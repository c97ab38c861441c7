package riverplugin

import (
	"context"
	"errors"
	"time"

	"github.com/oapi-idempotency/oapi-idempotency/internal/format/owner"
	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// discharge takes the caller of a task that a worker has ended off the list of keys in
// doubt. A caller that has died may still have its lease, which is then waited out. If
// any of this fails, the key only stays listed.
func (f *Finisher) discharge(ctx context.Context, caller store.Key, pause time.Duration) {
	running := func() bool {
		running, err := f.markFinished(ctx, caller)
		if err != nil && ctx.Err() == nil && !errors.Is(err, store.ErrLost) && !errors.Is(err, errors.ErrUnsupported) {
			f.log.WarnContext(ctx, "idempotency: a task has ended, but its caller may stay listed as in doubt", "record", caller.String(), "error", err)
		}
		return running
	}
	if !running() {
		return
	}
	if _, watched := f.watched.LoadOrStore(caller, true); watched {
		return
	}
	go func() {
		defer f.watched.Delete(caller)
		for again := true; again; {
			select {
			case <-ctx.Done():
				return
			case <-time.After(pause):
				again = running()
			}
		}
	}()
}

// markFinished changes only the owner of an abandoned key, so that a retry is still a
// rerun. It leaves a caller that has steps of its own, as that may have more to take.
func (f *Finisher) markFinished(ctx context.Context, caller store.Key) (running bool, err error) {
	records := f.service.Store()
	admin, can := store.As[store.Admin](records)
	if !can {
		return false, nil
	}
	held, err := admin.Inspect(ctx, caller)
	if err != nil || held.State != store.Abandoned || owner.IsFinished(held.Owner) {
		return held.State == store.Running, err
	}
	journal, err := f.steps.Journal(ctx, caller)
	if err != nil || len(journal.Steps) == 0 {
		return false, err
	}
	tickets, err := f.jobs.Tickets(ctx, caller)
	if err != nil {
		return false, err
	}
	for _, s := range journal.Steps {
		if ticket, _ := tickets.Of(s.Name); ticket.Result == nil {
			return false, nil
		}
	}
	return false, records.TakeOver(ctx, store.Attempt{
		Key: caller, Owner: owner.Finishing(held.Owner), Fingerprint: held.Fingerprint, Expires: held.Expires, Origin: held.Origin,
	}, held.Owner)
}
