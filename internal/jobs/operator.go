package jobs

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/oapi-idempotency/oapi-idempotency/internal/format/result"
	"github.com/oapi-idempotency/oapi-idempotency/internal/step/table"
	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// A Status is what an operator sees of a task that has not ended.
type Status struct {
	// ID is in the task's log lines too.
	ID            int64
	Service, Name string
	// Caller is the record of the request or function that began it, as the command keys
	// takes it. It is zero if that had no key.
	Caller store.Key
	Began  time.Time
	// Steps are those that it has committed.
	Steps []store.Step
	// Failures counts the runs of a worker that failed or were cut off.
	Failures  int
	LastError string
	// Running says that a worker has it. Otherwise one takes it up at NextRun.
	Running bool
	NextRun time.Time
}

// List yields the unfinished tasks of a service, or of all if it is empty, the oldest
// first. An error ends the list.
func (t *Table) List(ctx context.Context, service string) iter.Seq2[Status, error] {
	return func(yield func(Status, error) bool) {
		for after := int64(0); ; {
			page, err := t.page(ctx, service, after)
			if err != nil {
				yield(Status{}, fmt.Errorf("listing tasks: %w", err))
			}
			if len(page) == 0 || err != nil {
				return
			}
			for _, s := range page {
				if after = s.ID; !yield(s, nil) {
					return
				}
			}
		}
	}
}

func (t *Table) page(ctx context.Context, service string, after int64) ([]Status, error) {
	tx, err := t.pool.BeginTx(ctx, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly})
	if err != nil {
		return nil, err
	}
	steps := t.driver.Wrap(tx)
	defer table.Abort(ctx, steps)
	rows, _ := tx.Query(ctx, `SELECT id, args - 'input', created_at, coalesce(cardinality(errors), 0),
			coalesce(errors[cardinality(errors)] ->> 'error', ''), state = 'running', scheduled_at
		FROM `+t.name+` WHERE id > $1 AND ($2 OR queue = $3) ORDER BY id LIMIT 100`, after, service == "", Queue(service))
	var records []store.Key
	page, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (s Status, err error) {
		var j Job
		err = row.Scan(&s.ID, &j, &s.Began, &s.Failures, &s.LastError, &s.Running, &s.NextRun)
		s.Service, s.Name, records = j.Service, j.Name, append(records, j.Record())
		copy(s.Caller[:], j.Caller)
		return s, err
	})
	if err != nil {
		return nil, err
	}
	for i, record := range records {
		if page[i].Steps, err = t.steps.Committed(ctx, steps, record); err != nil {
			return nil, err
		}
	}
	return page, nil
}

// Count returns how many tasks of a service are unfinished, and when the oldest began.
func (t *Table) Count(ctx context.Context, service string) (n int, oldest time.Time, err error) {
	var first *time.Time
	err = t.pool.QueryRow(ctx, `SELECT count(*), min(created_at) FROM `+t.name+` WHERE queue = $1`, Queue(service)).Scan(&n, &first)
	if first != nil {
		oldest = *first
	}
	return n, oldest, err
}

// Retry makes a task due now. It does nothing to one that a worker has.
func (t *Table) Retry(ctx context.Context, id int64) error {
	if err := t.Load(ctx, &Job{ID: id}); err != nil {
		return err
	}
	_, err := t.pool.Exec(ctx, `UPDATE `+t.name+` SET state = 'available', scheduled_at = now(), finalized_at = NULL, attempt = 0
		WHERE id = $1 AND state <> 'running'`, id)
	return err
}

// End ends a task as if it had returned a final error with the reason as its text. It
// undoes nothing, but no further step commits.
func (t *Table) End(ctx context.Context, id int64, reason string) error {
	if strings.TrimSpace(reason) == "" {
		return errors.New("a task is ended with a reason, which its caller gets as a final error")
	}
	j := Job{ID: id}
	if err := t.Load(ctx, &j); err != nil {
		return err
	}
	ending := result.Result{Kind: result.Final, Text: []byte(reason)}
	return ended(t.steps.Retire(ctx, j.Record(), t.end(&j, ending.Encode())))
}
