package step

import (
	"context"
	"time"

	"github.com/oapi-idempotency/oapi-idempotency/internal/core/attempt"
	"github.com/oapi-idempotency/oapi-idempotency/internal/step/table"
)

// A verdict says whether a store's query works in the database of the steps.
type verdict struct {
	works bool
	until time.Time
}

// findWitness returns a statement by which the step's transaction sees that the attempt has
// its key, or nil unless the store is in the same database. A query that cannot be prepared
// would take that transaction with it, so it is tried in another once a minute.
func (s *step) findWitness(ctx context.Context) *table.Statement {
	lease, can := s.attempt.Lease.(attempt.Witness)
	if !can || !s.cfg.Pipelines {
		return nil
	}
	query, args := lease.HoldsSQL()
	if query == "" {
		return nil
	}
	witness := table.Require(query, args)
	v, _ := s.verdicts.Load(query)
	known, _ := v.(verdict)
	if time.Now().After(known.until) {
		known.until = time.Now().Add(time.Minute)
		s.verdicts.Store(query, known) // for the others, meanwhile
		known.works = s.accepts(ctx, witness)
		s.verdicts.Store(query, known)
	}
	if !known.works {
		return nil
	}
	return &witness
}

// accepts turns a witness down at SERIALIZABLE, where it would conflict with the store's writes.
func (r *Runner) accepts(ctx context.Context, witness table.Statement) bool {
	var lax bool
	level := table.Query(`SELECT current_setting('transaction_isolation') <> 'serializable'`, nil, &lax)
	checks, _ := r.table.Provided(witness, nil, false)
	err := r.table.Try(ctx, r.table.Own, func(tx table.Tx) error { return tx.Send(ctx, append(checks, level)...) })
	return err == nil && lax
}
