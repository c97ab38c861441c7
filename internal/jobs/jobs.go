// Package jobs is what PostgreSQL holds of tasks. It needs neither River's client nor a
// store, so an operator's command can use it.
//
// A task has a random key, under which it commits its steps. It is unfinished for as long
// as River's table has its job, and the step of its caller has its ticket. One transaction
// writes both, and another ends it: that deletes the job, and puts the result in the ticket.
package jobs

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/oapi-idempotency/oapi-idempotency/internal/core/attempt"
	"github.com/oapi-idempotency/oapi-idempotency/internal/format/scopes"
	"github.com/oapi-idempotency/oapi-idempotency/internal/step"
	"github.com/oapi-idempotency/oapi-idempotency/internal/step/table"
	"github.com/oapi-idempotency/oapi-idempotency/once/pgxonce"
	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// DefaultSchema has River's tables unless another is named.
const DefaultSchema = "idempotency_tasks"

// ErrEnded means that there is no such job.
var ErrEnded = errors.New("the task has ended, or never began")

// A Job is an unfinished task. As JSON it is the arguments of River's job, and a stored
// format.
type Job struct {
	ID      int64  `json:"-"`
	Service string `json:"service"`
	Name    string `json:"name"`
	Key     string `json:"key"`
	// Input is JSON, which may be sealed.
	Input []byte `json:"input"`
	// TTL is how long after its end a step of it is still refused.
	TTL time.Duration `json:"ttl"`
	// Caller is the record whose Step has the ticket. It is empty if the caller had no key.
	Caller []byte `json:"caller,omitempty"`
	Step   string `json:"step,omitempty"`
}

// Kind implements river.JobArgs. It is the same for all tasks, as River's leader discards
// a stuck job whose kind it does not know.
func (Job) Kind() string { return "idempotency_task" }

// Record returns the key of the task's lease and steps.
func (j Job) Record() store.Key { return store.NewKey(scopes.OfFunction(j.Service, j.Name), j.Key) }

// Queue returns the name of a service's, in letters that River allows.
func Queue(service string) string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(service))) }

// A Ticket is the result of the caller's step. As JSON it is a stored format.
type Ticket struct {
	Job int64  `json:"job"`
	Key string `json:"key"`
	// Result is in the format of package result, and may be sealed. It is empty until the
	// task has ended.
	Result []byte `json:"result,omitempty"`
}

func (j Job) ticket(result []byte) Ticket { return Ticket{Job: j.ID, Key: j.Key, Result: result} }

func (t Ticket) encode() []byte {
	text, _ := json.Marshal(t)
	return text
}

// A Table is River's table of jobs, with the steps beside it.
type Table struct {
	pool   *pgxpool.Pool
	steps  *step.Runner
	driver step.Driver[pgx.Tx]
	name   string // as it stands in SQL
}

// Open returns the table in the schema, or in [DefaultSchema]. It creates nothing.
func Open(pool *pgxpool.Pool, steps *pgxonce.Steps, schema string) *Table {
	parts, name := (*step.Steps[pgx.Tx])(steps), pgx.Identifier{cmp.Or(schema, DefaultSchema), "river_job"}
	return &Table{pool: pool, steps: parts.Runner(), driver: parts.Driver(), name: name.Sanitize()}
}

// Begin has the first step of a new task insert j, and commit its ticket as the step of
// its caller, whose context is ctx.
func (t *Table) Begin(ctx context.Context, name string, task *attempt.Run, j *Job, delay time.Duration) error {
	return t.steps.Open(ctx, name, task, t.insert(j, delay), func() []byte { return j.ticket(nil).encode() })
}

// maxAttempts lasts for most of a year, and leaves room in River's smallint. After that
// the job is still kept and listed.
const maxAttempts = 30_000

// Insert adds j, which is due at once, and gives it its ID.
func (t *Table) Insert(ctx context.Context, tx pgx.Tx, j *Job) (Ticket, error) {
	err := t.driver.Wrap(tx).Send(ctx, t.insert(j, 0))
	return j.ticket(nil), err
}

// insert does without River's client. That would insert a job with a delay as scheduled, which
// only a leader makes available; and the leader may be the server whose death the job is for.
func (t *Table) insert(j *Job, delay time.Duration) table.Statement {
	args, _ := json.Marshal(j)
	return table.Query(`INSERT INTO `+t.name+` (kind, queue, args, max_attempts, scheduled_at)
		VALUES ($1, $2, $3, $4, now() + $5::bigint * interval '1 millisecond') RETURNING id`,
		[]any{j.Kind(), Queue(j.Service), string(args), maxAttempts, delay.Milliseconds()}, &j.ID)
}

// Load fills in the job that has the ID of j, and its Key if it has one, or returns [ErrEnded].
func (t *Table) Load(ctx context.Context, j *Job) error {
	var stored Job
	err := t.pool.QueryRow(ctx, `SELECT args FROM `+t.name+` WHERE id = $1`, j.ID).Scan(&stored)
	switch stored.ID = j.ID; {
	case errors.Is(err, pgx.ErrNoRows), err == nil && j.Key != "" && j.Key != stored.Key:
		return ErrEnded
	case err == nil:
		*j = stored
	}
	return err
}

// Tickets are the results of a caller's steps, any of which may be a ticket.
type Tickets map[string][]byte

// Tickets reads those of a caller, without waiting for its lock.
func (t *Table) Tickets(ctx context.Context, caller store.Key) (Tickets, error) {
	return t.steps.Results(ctx, t.driver.Wrap(bare{pool: t.pool}), caller)
}

// Of returns the ticket in the named step. That is zero if the step has not committed, has
// been erased, or is no task.
func (t Tickets) Of(name string) (ticket Ticket, committed bool) {
	text, committed := t[name]
	if text == nil || json.Unmarshal(text, &ticket) != nil || !bytes.Equal(text, ticket.encode()) {
		ticket = Ticket{}
	}
	return ticket, committed
}

// bare sends batches outside any transaction, which saves a read two round trips.
type bare struct {
	pgx.Tx
	pool *pgxpool.Pool
}

func (bare) Conn() *pgx.Conn { return nil }

func (b bare) SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults {
	return b.pool.SendBatch(ctx, batch)
}

// Finish ends a task for its own attempt, unless [step.Runner.Finish] refuses.
func (t *Table) Finish(ctx context.Context, task *attempt.Run, j *Job, refusal bool, result []byte) error {
	return ended(t.steps.Finish(ctx, task, refusal, t.end(j, result)))
}

func (t *Table) end(j *Job, result []byte) step.End {
	return step.End{Expires: time.Now().Add(j.TTL), Caller: j.Caller, Step: j.Step, Close: func() (_ table.Statement, open, closed []byte) {
		// Without a job it fails, and so stops the commit that is sent with it.
		remove := `WITH gone AS (DELETE FROM ` + t.name + ` WHERE id = $1 RETURNING id) SELECT 1 / count(*) FROM gone`
		return table.Statement{SQL: remove, Args: []any{j.ID}}, j.ticket(nil).encode(), j.ticket(result).encode()
	}}
}

func ended(err error) error {
	if table.IsUnmet(err) {
		return ErrEnded
	}
	return err
}
