package once

import (
	"context"
	"errors"

	"github.com/oapi-idempotency/oapi-idempotency/internal/core/attempt"
	"github.com/oapi-idempotency/oapi-idempotency/internal/step"
	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// Steps is a database in which steps run, with transactions of type Tx. Packages
// pgxonce and sqlonce make one, and the plugin's Config takes it. It is safe for
// concurrent use, and has nothing to close.
type Steps[Tx any] step.Steps[Tx]

func (s *Steps[Tx]) runner() *step.Runner    { return (*step.Steps[Tx])(s).Runner() }
func (s *Steps[Tx]) driver() step.Driver[Tx] { return (*step.Steps[Tx])(s).Driver() }

// PerTenant returns a plugin's Config.Steps for a program with several databases.
// steps is given the context of a request, and must return the same value each time
// for one tenant, or nil for a request that has none. It is also called for a request
// that fails before its first step, so the tenant must be known in front of the plugin.
func PerTenant[Tx any](steps func(context.Context) (*Steps[Tx], error)) attempt.Steps {
	return step.Resolver(func(ctx context.Context) (*step.Runner, error) {
		s, err := steps(ctx)
		if s == nil || err != nil {
			return nil, err
		}
		return s.runner(), nil
	})
}

// Sweep deletes the rows that expired over a minute ago, a thousand to a
// transaction, and returns how many. Any number of servers can sweep at once.
// Call it only if you have turned off the config's SweepInterval.
func (s *Steps[Tx]) Sweep(ctx context.Context) (int, error) { return s.runner().Sweep(ctx) }

// Trail is for the plugin, which calls it before it stores a failure or frees a key.
func (s *Steps[Tx]) Trail(ctx context.Context, a *attempt.Run) (attempt.Trail, error) {
	return s.runner().Trail(ctx, a)
}

// Enrol implements [store.Registry], so that two APIs never share a table.
func (s *Steps[Tx]) Enrol(ctx context.Context, title string, known []string) error {
	if s == nil {
		return errors.New("once: Config.Steps is a nil pointer; make the steps before the plugin")
	}
	return s.runner().Enrol(ctx, title, known)
}

// Journal implements [store.JournalAdmin].
func (s *Steps[Tx]) Journal(ctx context.Context, key store.Key) (store.Journal, error) {
	return s.runner().Journal(ctx, key)
}

// EraseResults implements [store.JournalAdmin].
func (s *Steps[Tx]) EraseResults(ctx context.Context, key store.Key) error {
	return s.runner().EraseResults(ctx, key)
}

// Forget implements [store.JournalAdmin].
func (s *Steps[Tx]) Forget(ctx context.Context, key store.Key) error {
	return s.runner().Forget(ctx, key)
}
