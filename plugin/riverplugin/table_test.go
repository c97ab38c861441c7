//go:build slow

package riverplugin_test

import (
	"context"
	"crypto/rand"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/internal/core/attempt"
	"github.com/oapi-idempotency/oapi-idempotency/internal/jobs"
	"github.com/oapi-idempotency/oapi-idempotency/once"
	"github.com/oapi-idempotency/oapi-idempotency/once/pgxonce"
	"github.com/oapi-idempotency/oapi-idempotency/plugin/riverplugin"
)

// A run that cannot know whether its first step has committed locks in the other order.
func TestAnOperatorEndsATaskAsItFinishes(t *testing.T) {
	t.Parallel()
	s, g := newSite(t, "deadlock_timeout=100ms", "pool_max_conns=8"), newGate()
	place := s.server().define(options{}, func(ctx context.Context, _ string) (string, error) {
		assert.NoError(t, pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
			_, err := once.In(ctx, s.steps, tx, "joined", func() (int, error) { return 0, nil })
			return err
		}))
		return "done", g.pass(ctx)
	})
	var both sync.WaitGroup
	var told string
	var ended error
	both.Go(func() { told = s.told(place.Do(s.attempt("a"), "tea")) })
	<-g.reached
	operator := s.server()
	job := operator.list()[0]
	waiters := func(n int) {
		s.await(func() bool {
			return len(s.column(`SELECT query FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`)) == n
		})
	}
	require.NoError(t, pgx.BeginFunc(t.Context(), s.pool, func(tx pgx.Tx) error {
		_, err := tx.Exec(t.Context(), `SELECT FROM idempotency_steps WHERE key_hash = $1 FOR UPDATE`, job.Caller[:])
		both.Go(func() { ended = operator.End(t.Context(), job.ID, "refunded") })
		waiters(1)
		close(g.open)
		waiters(2)
		return err
	}))
	both.Wait()
	if told == "done" {
		assert.ErrorIs(t, ended, riverplugin.ErrEnded)
	} else {
		assert.Equal(t, "final: refunded", told)
		assert.NoError(t, ended)
	}
}

func TestATicketIsReadFromASchemaThatSomeRoleCannotSee(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	require.NoError(t, s.db.Exec(t.Context(), `CREATE SCHEMA private; CREATE ROLE outsider_`+rand.Text()))
	var err error
	s.steps, err = pgxonce.New(t.Context(), s.pool, pgxonce.Config{Table: "private.steps"})
	require.NoError(t, err)
	long := strings.Repeat("tea", 1000) // for a page of its own
	s.strand(s.attempt("a"), long)
	v := s.server()
	place := v.define(options{}, s.twoSteps(nil))
	for range 2 {
		assert.Equal(t, "pay "+long, s.told(place.Do(s.attempt("a"), long)))
	}
	tickets, err := jobs.Open(s.pool, s.steps, "").Tickets(t.Context(), attempt.From(s.attempt("a")).Key)
	require.NoError(t, err)
	ticket, _ := tickets.Of("task:place")
	assert.NotEmpty(t, ticket.Result)
}
