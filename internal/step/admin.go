package step

import (
	"context"
	"encoding/json"
	"math"
	"slices"
	"time"

	"github.com/oapi-idempotency/oapi-idempotency/internal/step/table"
	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// unowned returns the row that is inserted to lock a key on behalf of no attempt.
func unowned(key store.Key) table.Row {
	return table.Row{Key: key, Fingerprint: key[:], Steps: []byte(token())}
}

// seize locks a row so, and returns it, expired or not.
func (r *Runner) seize(ctx context.Context, tx table.Tx, key store.Key, first ...table.Statement) (table.Row, error) {
	row := unowned(key)
	err := r.patiently(ctx, tx, append(first, r.table.Lock(&row)...))
	return row, err
}

// inspect seizes the key, and returns its history.
func (r *Runner) inspect(ctx context.Context, tx table.Tx, key store.Key, first ...table.Statement) (*history, error) {
	row, err := r.seize(ctx, tx, key, first...)
	if err != nil {
		return nil, err
	}
	return r.load(ctx, tx, row)
}

// Journal is that of [store.JournalAdmin].
func (r *Runner) Journal(ctx context.Context, key store.Key) (store.Journal, error) {
	var h *history
	err := r.table.Try(ctx, r.table.Chores, func(tx table.Tx) error {
		row, err := r.seize(ctx, tx, key)
		now := time.Now().UnixMilli()
		if row.Expires <= now {
			row = table.Row{Key: key}
		}
		if err == nil {
			row, err = r.pastTheDoor(ctx, tx, row, now)
		}
		if err == nil {
			h, err = r.load(ctx, tx, row)
		}
		return err
	})
	if err != nil || h.empty() {
		return store.Journal{}, err
	}
	j := store.Journal{Operation: h.head.Operation, Expires: time.UnixMilli(h.ends()), Steps: h.public()}
	if soon := time.Now().Add(time.Hour); h.tasks > 0 && j.Expires.Before(soon) { // nobody knows when
		j.Expires = soon
	}
	copy(j.Fingerprint[:], h.row.Fingerprint)
	return j, nil
}

func (h *history) public() (steps []store.Step) {
	for _, e := range h.steps {
		steps = append(steps, store.Step{
			Name: e.label(), Unsettled: e.State == unsettled, Unfinished: e.State == unfinished, Erased: e.State == erased, Torn: e.State == torn,
		})
	}
	return steps
}

// EraseResults is that of [store.JournalAdmin]. It writes the log anew, which may have held a result twice.
func (r *Runner) EraseResults(ctx context.Context, key store.Key) error {
	return r.table.Chore(ctx, func(tx table.Tx) ([]table.Statement, error) {
		h, err := r.inspect(ctx, tx, key)
		if err != nil {
			return nil, err
		}
		var log []entry
		for _, e := range h.steps {
			if e.hasResult() {
				e.Result, e.Sealed, e.State = nil, nil, erased
			}
			log = append(log, *e)
		}
		next := newHistory(h.row, head{Operation: h.head.Operation, Ends: h.head.Ends})
		return append(h.head.dropPages(r.table, key), next.save(r.table, 0, log...)...), nil
	})
}

// Forget is that of [store.JournalAdmin]. It deletes the key's rows, even if they are damaged.
func (r *Runner) Forget(ctx context.Context, key store.Key) error {
	return r.table.Chore(ctx, func(tx table.Tx) ([]table.Statement, error) {
		row, err := r.seize(ctx, tx, key)
		var h head
		_ = h.parse(row.Steps) // the pages of a damaged one are left to expire
		return slices.Concat(r.table.Put(table.Row{Key: key}), r.table.Put(table.Row{Key: doorKey(key)}), h.dropPages(r.table, key)), err
	})
}

// titles are those of the API that has the table. They are in a row that never expires.
type titles struct {
	Titles []string `json:"titles"`
}

// Enrol is that of [store.Registry].
func (r *Runner) Enrol(ctx context.Context, title string, known []string) error {
	return r.chore(ctx, func(tx table.Tx) ([]table.Statement, error) {
		row, err := r.seize(ctx, tx, pageKey(store.Key{}, -1))
		var t titles
		if err == nil && row.Exists() {
			err = json.Unmarshal(row.Steps, &t)
		}
		switch {
		case err != nil || slices.Contains(t.Titles, title):
		case row.Exists() && !slices.ContainsFunc(known, func(former string) bool { return slices.Contains(t.Titles, former) }):
			err = &store.OtherAPIError{Titles: t.Titles, Setting: r.cfg.Package + ".Config.Table"}
		default:
			row.Fingerprint, row.Expires, row.Steps = row.Key[:], math.MaxInt64, marshal(titles{append(t.Titles, title)})
		}
		return r.table.Put(row), err
	})
}
