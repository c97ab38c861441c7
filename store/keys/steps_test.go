package keys_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/internal/format/result"
	"github.com/oapi-idempotency/oapi-idempotency/store"
	"github.com/oapi-idempotency/oapi-idempotency/store/keys"
	"github.com/oapi-idempotency/oapi-idempotency/store/memstore"
)

// A journal has the steps of one key, and lets a test act between two calls.
type journal struct {
	steps            []store.Step
	onRead, onForget func() error
}

func (j *journal) Journal(context.Context, store.Key) (_ store.Journal, err error) {
	if j.onRead != nil {
		err = j.onRead()
	}
	return store.Journal{Fingerprint: attempt.Fingerprint, Expires: attempt.Expires, Steps: j.steps}, err
}

func (*journal) EraseResults(context.Context, store.Key) error { return errors.New("away") }

func (j *journal) Forget(context.Context, store.Key) error {
	if err := j.onForget(); err != nil {
		return err
	}
	j.steps = nil
	return nil
}

var undone = keys.Options{Force: true, Undone: []string{"order"}}

func withOrder(t *testing.T, state store.State) (*memstore.Store, *journal, *keys.Manager, keys.Info) {
	records, steps := memstore.New(), &journal{steps: []store.Step{{Name: "order"}}}
	m, _ := seenAs(t, records, state)
	m = m.WithSteps(steps)
	return records, steps, m, show(t, m)
}

func TestNoRetryRunsWhileStepsAreForgotten(t *testing.T) {
	for _, state := range []store.State{store.Free, store.Abandoned, store.Done} {
		records, steps, m, seen := withOrder(t, state)
		steps.onForget = func() error { return errors.New("away") }
		_, err := m.Release(t.Context(), seen, undone)
		require.ErrorContains(t, err, "away")
		require.Equal(t, seen.State, show(t, m).State)

		steps.onForget = func() error {
			retry := attempt
			retry.Owner++
			held, err := records.Claim(t.Context(), retry)
			require.NotEqual(t, retry.Owner, held.Owner, state)
			require.NotEqual(t, store.Abandoned, held.State)
			return err
		}
		change, err := m.Release(t.Context(), show(t, m), undone)
		require.NoError(t, err)
		require.Equal(t, store.Free, change.After.State)
		require.Equal(t, store.Free, show(t, m).State)
	}
	_, steps, m, seen := withOrder(t, store.Abandoned)
	steps.steps[0].Unfinished = true
	_, err := m.Release(t.Context(), seen, undone)
	require.ErrorContains(t, err, "end it first")
	_, err = m.Erase(t.Context(), seen)
	require.ErrorContains(t, err, "end it first")

	_, _, m, seen = withOrder(t, store.Running)
	_, err = m.Release(t.Context(), seen, undone)
	require.ErrorIs(t, err, keys.ErrRunning)
}

func TestAStepThatCommitsAtTheLastMomentIsNotForgotten(t *testing.T) {
	_, steps, m, seen := withOrder(t, store.Abandoned)
	reads := 0
	steps.onRead = func() error {
		if reads++; reads == 2 {
			steps.steps = append(steps.steps, store.Step{Name: "charge"})
		}
		return nil
	}
	_, err := m.Release(t.Context(), seen, undone)
	require.ErrorIs(t, err, keys.ErrChanged)
	require.Len(t, show(t, m).Journal.Steps, 2)
	require.Equal(t, store.Abandoned, show(t, m).State)
}

func TestAnAnswerMayNotSayMoreOrLessThanTheSteps(t *testing.T) {
	_, steps, m, seen := withOrder(t, store.Abandoned)
	_, err := m.Resolve(t.Context(), seen, keys.Answer{Status: 402}, keys.Options{})
	require.ErrorIs(t, err, keys.ErrSteps)
	for _, step := range []store.Step{{Unsettled: true}, {Unfinished: true}, {Torn: true}} {
		steps.steps = []store.Step{step}
		_, err = m.Resolve(t.Context(), seen, paid, keys.Options{})
		require.ErrorIs(t, err, keys.ErrSteps)
	}
	_, err = m.Release(t.Context(), seen, keys.Options{Resume: true})
	require.ErrorContains(t, err, "torn")
	_, err = m.Resolve(t.Context(), seen, paid, keys.Options{Force: true})
	require.NoError(t, err)
}

func TestNothingIsSaidOrErasedWhileTheStepsAreAway(t *testing.T) {
	_, steps, m, seen := withOrder(t, store.Done)
	_, err := m.Erase(t.Context(), seen)
	require.ErrorContains(t, err, "away")
	steps.onRead = func() error { return errors.New("away") }
	_, err = m.Show(t.Context(), store.Key{})
	require.ErrorContains(t, err, "away")
}

func TestARouteAndAFunctionTakeTheirOwnKindOfAnswer(t *testing.T) {
	records := memstore.New()
	m, route := seenAs(t, records, store.Abandoned)
	_, err := m.ResolveFunction(t.Context(), route, keys.Result{Value: []byte("1")}, keys.Options{})
	require.ErrorIs(t, err, keys.ErrKind)

	call := attempt
	call.Key, call.Origin.RequestID = keys.OfFunction("shop", "ship", "k"), result.Origin("shop")
	_, err = records.Claim(t.Context(), call)
	require.NoError(t, err)
	function, err := m.Show(t.Context(), call.Key)
	require.NoError(t, err)
	_, err = m.Resolve(t.Context(), function, paid, keys.Options{})
	require.ErrorIs(t, err, keys.ErrKind)
	for _, bad := range []keys.Result{{}, {Value: []byte("{")}, {Value: []byte("1"), Final: "no"}} {
		_, err = m.ResolveFunction(t.Context(), function, bad, keys.Options{})
		require.ErrorContains(t, err, "cannot be stored")
	}
}

func TestAResolvedKeyThatOnlyStepsBoundStillRemindsOfThem(t *testing.T) {
	records, _, m, seen := withOrder(t, store.Free)
	_, err := m.Resolve(t.Context(), seen, paid, keys.Options{})
	require.NoError(t, err)
	blind, err := keys.New(records)
	require.NoError(t, err)
	_, err = blind.Erase(t.Context(), show(t, blind))
	require.ErrorIs(t, err, keys.ErrNoSteps)
}
