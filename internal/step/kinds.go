package step

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"github.com/oapi-idempotency/oapi-idempotency/internal/step/table"
)

// A Check fails for a stored result that the handler cannot be given.
type Check func([]byte) error

var errUsed = errors.New("this request has already used the name; give each step its own")

// Run is once.In, or once.Do if tx is nil. fn has the effect, and returns the result as JSON.
func (r *Runner) Run(ctx context.Context, tx table.Tx, name string, fn func(table.Tx) ([]byte, error), check Check) (result []byte, err error) {
	s, err := r.newStep(ctx, "", name)
	if err != nil {
		return nil, err
	}
	effect := func(tx table.Tx) (err error) {
		if result, err = fn(tx); err == nil && s != nil {
			s.keep(result)
		}
		return err
	}
	if s == nil {
		err = r.plain(ctx, tx, effect)
		return result, err
	}
	s.create = effect
	s.revisit = func() (err error) {
		if !s.looking && (s.entry.Attempt == s.token || s.uses[name] == committed) {
			return s.Refuse(ctx, s.name, errUsed)
		}
		// That the name is used commits and rolls back with tx, so that a name that is used
		// twice can be told from a transaction that is run again.
		if tx != nil {
			s.entry.Attempt = s.token
		}
		result, err = s.result(ctx, check)
		return err
	}
	err = s.run(ctx, tx)
	return result, err
}

// Key is once.Key.
func (r *Runner) Key(ctx context.Context, name string) (string, error) {
	s, err := r.newStep(ctx, keyPrefix, name)
	switch {
	case err != nil:
		return "", err
	case s == nil:
		return uuid.NewString(), nil
	}
	return s.keyed(ctx, "", func() error { return nil })
}

// keyed commits a step that has a key for another service, and returns that. A new one has the state.
func (s *step) keyed(ctx context.Context, st state, revisit func() error) (string, error) {
	s.create = func(table.Tx) error {
		s.entry.Key, s.entry.State = uuid.NewString(), st
		return nil
	}
	s.revisit = func() error {
		if s.entry.Key == "" {
			return s.Refuse(ctx, s.name, errUsed)
		}
		return revisit()
	}
	if err := s.run(ctx, nil); err != nil {
		return "", err
	}
	return s.entry.Key, nil
}

// Call is once.Call. Its step is that of [Runner.Key], with a state and then a result.
func (r *Runner) Call(ctx context.Context, name string, fn func(key string) ([]byte, error), check Check) (result []byte, err error) {
	s, err := r.newStep(ctx, keyPrefix, name)
	switch {
	case err != nil:
		return nil, err
	case s == nil:
		return fn(uuid.NewString())
	}
	if _, used := s.calling.LoadOrStore(s.name, true); used {
		return nil, s.Refuse(ctx, s.name, errUsed)
	}
	defer func() {
		if err != nil || result == nil { // it may be tried again
			s.calling.Delete(s.name)
		}
	}()
	key, err := s.keyed(ctx, unsettled, func() (err error) {
		if s.entry.hasResult() || s.entry.State == erased {
			result, err = s.result(ctx, check)
		} else {
			s.entry.State = unsettled
		}
		return err
	})
	if err != nil || s.entry.State != unsettled {
		return result, err
	}
	reply, err := fn(key)
	if err != nil {
		return nil, err
	}
	// The service has acted, so its answer is worth recording though the caller has left.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*s.cfg.Patience)
	defer cancel()
	_, err = s.keyed(ctx, unsettled, func() (err error) {
		if s.entry.State == unsettled && s.entry.Key == key {
			s.keep(reply)
		}
		result, err = s.result(ctx, check)
		return err
	})
	if err == nil && s.entry.State != "" {
		err = s.fail(fmt.Errorf("its row was removed during the call with the key %s", key))
	}
	return result, err
}
