//go:build slow

package riverplugin_test

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/internal/core/attempt"
	"github.com/oapi-idempotency/oapi-idempotency/internal/testkit/redistest"
	"github.com/oapi-idempotency/oapi-idempotency/once"
	"github.com/oapi-idempotency/oapi-idempotency/once/pgxonce"
	"github.com/oapi-idempotency/oapi-idempotency/plugin/funcplugin"
	"github.com/oapi-idempotency/oapi-idempotency/plugin/idem"
	"github.com/oapi-idempotency/oapi-idempotency/plugin/idemtest"
	"github.com/oapi-idempotency/oapi-idempotency/plugin/riverplugin"
	"github.com/oapi-idempotency/oapi-idempotency/store"
	"github.com/oapi-idempotency/oapi-idempotency/store/keys"
	"github.com/oapi-idempotency/oapi-idempotency/store/memstore"
	"github.com/oapi-idempotency/oapi-idempotency/store/pgstore"
	"github.com/oapi-idempotency/oapi-idempotency/store/redisstore"
	"github.com/oapi-idempotency/oapi-idempotency/store/sealstore"
)

var tea = []string{"order tea", "pay tea"}

func TestATaskIsAStepOfItsCaller(t *testing.T) {
	t.Parallel()
	s := newSite(t, "pool_max_conns=1")
	v := s.server()
	place := v.define(options{}, s.twoSteps(nil))

	for range 2 {
		ctx := s.attempt("a")
		assert.Equal(t, "pay tea", s.told(place.Do(ctx, "tea")))
		_, err := place.Do(ctx, "cake")
		assert.ErrorContains(t, err, "name")
		assert.ErrorContains(t, place.Start(ctx, "cake"), "name")
		assert.Equal(t, "pay cake", s.told(place.Named("gift").Do(ctx, "cake")))
	}
	assert.Equal(t, []string{"order tea", "pay tea", "order cake", "pay cake"}, s.effects())
	assert.Empty(t, v.list())
	assert.Equal(t, 1, strings.Count(s.log.String(), "before Finisher.Start"))

	_, err := place.Do(idemtest.Attempt{Key: "a", Request: "other"}.Context(t.Context()), "tea")
	assert.ErrorIs(t, err, once.ErrOverruled)
	_, err = place.Named("other").Do(s.attempt("a"), "tea")
	assert.ErrorIs(t, err, once.ErrOverruled, "the rerun has left its path")
	assert.Len(t, s.effects(), 4)

	later := idemtest.Attempt{Key: "a", Started: time.Now().Add(25 * time.Hour)}
	assert.Equal(t, "pay milk", s.told(place.Do(later.Context(t.Context()), "milk")), "the key has expired")
}

func TestCallers(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	v := s.server()
	place := v.define(options{}, s.twoSteps(nil))

	_, err := place.Do(t.Context(), "tea")
	assert.ErrorContains(t, err, "Unkeyed")
	assert.ErrorContains(t, place.Start(t.Context(), "tea"), "Unkeyed")

	single, err := funcplugin.Define(v.functions, options{Name: "single"}, place.Do)
	require.NoError(t, err)
	_, err = single.Do(t.Context(), "a", "tea")
	assert.ErrorContains(t, err, "Options.Rerun")
	assert.Contains(t, s.log.String(), "Options.Rerun")

	type lossy struct{ amount int }
	strict, err := riverplugin.Define(v.Finisher, options{Name: "strict"}, func(context.Context, lossy) (int, error) { return 0, nil })
	require.NoError(t, err)
	assert.ErrorContains(t, strict.Start(s.attempt("a"), lossy{1}), "amount")
	assert.Empty(t, s.stored())
	assert.Empty(t, s.effects())

	unkeyed := once.Unkeyed(t.Context())
	assert.Equal(t, "pay tea", s.told(place.Do(unkeyed, "tea")))
	s.strand(unkeyed, "tea")
	require.NoError(t, place.Start(unkeyed, "tea"))
	v.drain()
	assert.ElementsMatch(t, []string{"order tea", "pay tea", "order tea", "pay tea", "order tea", "pay tea"}, s.effects())
}

func TestAFailureBeforeAnyStepLeavesNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for name, failure := range map[string]error{"error": errBroken, "final": funcplugin.Final(errBroken)} {
		for where, fn := range map[string]body{
			"before": func(context.Context, string) (string, error) { return "", failure },
			"inside": func(ctx context.Context, _ string) (string, error) {
				return once.Do(ctx, s.steps, "order", func(pgx.Tx) (string, error) { return "", failure })
			},
		} {
			v := s.server()
			place := v.define(options{}, fn)
			_, err := v.caller(func(ctx context.Context, input string) (string, error) {
				_, err := place.Do(ctx, input)
				assert.Equal(t, name == "final", funcplugin.IsFinal(err))
				return "", funcplugin.Final(err)
			}).Do(t.Context(), name+where, "tea")
			assert.Equal(t, "final: broken", s.told("", err), "the caller may refuse")
			assert.Empty(t, s.stored(), "%s %s the first step", name, where)
		}
	}
}

// Whichever kind of step is the first to commit, the job commits with it.
func TestATaskFinishesWithoutItsCaller(t *testing.T) {
	t.Parallel()
	for name, first := range map[string]func(context.Context, *site) error{
		"Do after one that failed": func(ctx context.Context, s *site) error {
			_, _ = once.Do(ctx, s.steps, "fails", func(pgx.Tx) (int, error) { return 0, errBroken })
			_, err := once.Do(ctx, s.steps, "works", func(pgx.Tx) (int, error) { return 0, nil })
			return err
		},
		"In after a rollback": func(ctx context.Context, s *site) (err error) {
			for _, end := range []error{errBroken, nil} {
				err = pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
					_, err := once.In(ctx, s.steps, tx, "joined", func() (int, error) { return 0, nil })
					return errors.Join(err, end)
				})
			}
			return err
		},
		"Key": func(ctx context.Context, s *site) error {
			_, err := once.Key(ctx, s.steps, "charge")
			return err
		},
		"Call that fails": func(ctx context.Context, s *site) error {
			_, err := once.Call(ctx, s.steps, "charge", func(string) (int, error) {
				if ctx.Value(s) != nil {
					return 0, errBroken
				}
				return 0, nil
			})
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			v := s.server()
			place := v.define(options{}, func(ctx context.Context, input string) (string, error) {
				if err := first(ctx, s); err != nil {
					return "", err
				} else if ctx.Value(s) != nil {
					return "", errBroken
				}
				return s.write(ctx, "pay", input)
			})
			_, err := place.Do(context.WithValue(s.attempt("a"), s, "in the caller"), "tea")
			require.ErrorIs(t, err, errBroken)
			require.Len(t, v.list(), 1)
			v.drain()
			assert.Equal(t, "pay tea", s.told(place.Do(s.attempt("a"), "cake")))
			assert.Equal(t, []string{"pay tea"}, s.effects())
		})
	}
}

func TestTheRetryFinishesWithTheFirstInput(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var err error
	s.records, err = pgstore.New(t.Context(), s.pool, pgstore.Config{})
	require.NoError(t, err)
	s.strand(s.attempt("a"), "tea")
	v := s.server()
	assert.Equal(t, "pay tea", s.told(v.define(options{}, s.twoSteps(nil)).Do(s.attempt("a"), "cake")))
	assert.Equal(t, tea, s.effects())
	assert.Empty(t, v.list())
}

func TestTheRetryAndTheWorkerTakeTurns(t *testing.T) {
	t.Parallel()
	s, g := newSite(t), newGate()
	v := s.server()
	place := v.define(options{Lease: time.Minute}, s.twoSteps(g.pass))
	require.NoError(t, place.Start(s.attempt("a"), "tea"))
	require.NoError(t, place.Start(s.attempt("a"), "cake"))
	v.start()
	<-g.reached

	_, err := s.server().define(options{Wait: -1}, s.twoSteps(g.pass)).Do(s.attempt("a"), "tea")
	assert.ErrorIs(t, err, funcplugin.ErrInFlight)
	time.AfterFunc(100*time.Millisecond, func() { close(g.open) })
	assert.Equal(t, "pay tea", s.told(place.Do(s.attempt("a"), "tea")))
	assert.Empty(t, g.reached, "it ran once")
	assert.Equal(t, tea, s.effects())
}

func TestAWorkerLeavesASlowTaskToItsCaller(t *testing.T) {
	t.Parallel()
	s, g := newSite(t), newGate()
	var err error
	s.records, err = redisstore.New(t.Context(), redistest.StartReal(t).Client(t), redisstore.Config{})
	require.NoError(t, err)
	v := s.server()
	place := v.define(options{Lease: 4 * time.Second}, s.twoSteps(g.pass))
	v.start()
	var caller sync.WaitGroup
	caller.Go(func() { assert.Equal(t, "pay tea", s.told(place.Do(s.attempt("a"), "tea"))) })
	<-g.reached
	s.await(func() bool {
		return len(s.column(`SELECT 'twice' FROM idempotency_tasks.river_job WHERE (metadata -> 'snoozes')::int >= 2`)) > 0
	})
	close(g.open)
	caller.Wait()
	assert.Empty(t, g.reached, "it ran once")
	assert.NotContains(t, s.log.String(), "task")
}

// The two servers have a store each, as if it had lost the lease.
func TestStepsHoldWithoutTheLease(t *testing.T) {
	t.Parallel()
	s, g := newSite(t), newGate()
	stalled := s.server().define(options{}, func(ctx context.Context, input string) (string, error) {
		return s.twoSteps(g.pass)(once.AnyOrder(ctx), input)
	})
	var caller sync.WaitGroup
	caller.Go(func() { assert.Equal(t, "pay tea", s.told(stalled.Do(s.attempt("a"), "tea"))) })
	<-g.reached
	s.records = memstore.New()
	v := s.server()
	v.define(options{}, s.twoSteps(nil))
	v.drain()
	close(g.open)
	caller.Wait()
	assert.Equal(t, tea, s.effects())
}

func TestTheCallersRefusalHidesNoTask(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	v := s.server()
	var failure atomic.Pointer[error]
	place := v.define(options{}, s.twoSteps(func(context.Context) error { return *failure.Load() }))
	var use func(context.Context) error
	handler := v.caller(func(ctx context.Context, _ string) (string, error) {
		_ = use(ctx)
		return "", funcplugin.Final(errors.New("refused"))
	})
	do := func(ctx context.Context) error { _, err := place.Do(ctx, "tea"); return err }
	refusal := func(key string) error { _, err := handler.Do(t.Context(), key, ""); return err }

	use = do
	failure.Store(&errBroken)
	assert.ErrorIs(t, refusal("a"), funcplugin.ErrInFlight)
	assert.ErrorIs(t, refusal("a"), funcplugin.ErrInFlight)
	use = func(context.Context) error { return nil }
	assert.ErrorIs(t, refusal("a"), funcplugin.ErrUnknown)

	use = func(ctx context.Context) error {
		defer v.drain()
		defer failure.Store(new(funcplugin.Final(errBroken)))
		return do(ctx)
	}
	assert.ErrorIs(t, refusal("a"), funcplugin.ErrInFlight, "it has ended, but Do has not said so")
	use = do
	assert.True(t, funcplugin.IsFinal(refusal("a")))
	assert.Equal(t, []string{"order tea"}, s.effects())
	assert.Contains(t, s.log.String(), "a task has ended on a final error")

	use = func(ctx context.Context) error { return place.Start(ctx, "tea") }
	assert.ErrorIs(t, refusal("b"), funcplugin.ErrInFlight)
}

func TestATaskCannotEndHalfDone(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	ending := func(end error) body {
		return func(ctx context.Context, _ string) (string, error) {
			_, _ = once.Call(ctx, s.steps, "charge", func(string) (int, error) { return 0, errBroken })
			return "done", end
		}
	}
	for name, fn := range map[string]body{
		"a result beside an unsettled call":      ending(nil),
		"a final error beside an unsettled call": ending(funcplugin.Final(errBroken)),
		"an error that it keeps":                 s.twoSteps(func(ctx context.Context) error { idem.Keep(ctx); return errBroken }),
	} {
		v := s.serverOf(name, riverplugin.Config{})
		_, err := v.define(options{}, fn).Do(s.attempt(name), "tea")
		assert.True(t, funcplugin.Retryable(err), "%s: %v", name, err)
		assert.Len(t, v.list(), 1, name)
	}

	s.strand(s.attempt("a"), "tea")
	for _, end := range []error{nil, funcplugin.Final(errBroken)} {
		v := s.server()
		_, err := v.define(options{}, func(context.Context, string) (string, error) { return "", end }).Do(s.attempt("a"), "tea")
		assert.ErrorIs(t, err, funcplugin.ErrUnknown, "it has skipped a step")
		assert.Len(t, v.list(), 1)
	}
}

func TestTasksOfTasks(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	v := s.server()
	var runs atomic.Int64
	child := v.define(options{Name: "child"}, s.twoSteps(func(context.Context) error {
		if runs.Add(1) == 1 {
			return errBroken
		}
		return nil
	}))
	parent := v.define(options{Name: "parent"}, func(ctx context.Context, input string) (string, error) {
		paid, err := child.Do(ctx, input)
		if err != nil {
			return "", funcplugin.Final(err)
		}
		return s.write(ctx, "thank", paid)
	})
	_, err := parent.Do(s.attempt("a"), "tea")
	require.True(t, funcplugin.Retryable(err), err)
	require.Len(t, v.list(), 2)
	v.drain()
	assert.Equal(t, "thank pay tea", s.told(parent.Do(s.attempt("a"), "tea")))
	assert.Equal(t, append(tea[:2:2], "thank pay tea"), s.effects())
}

func TestManyAtOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t, "pool_max_conns=2")
	var err error
	s.steps, err = pgxonce.New(t.Context(), s.pool, pgxonce.Config{Isolation: pgx.Serializable})
	require.NoError(t, err)
	v := s.server()
	place := v.define(options{}, s.twoSteps(nil))
	v.start()
	var want []string
	var calls sync.WaitGroup
	for key := range 4 {
		ctx := once.AnyOrder(s.attempt(fmt.Sprint(key)))
		for use := range 4 {
			input := fmt.Sprint(key, use)
			want = append(want, "order "+input, "pay "+input, input+" beside")
			calls.Go(func() { s.told(s.write(ctx, input, "beside")) })
			calls.Go(func() { assert.Equal(t, "pay "+input, s.told(place.Named(input).Do(ctx, input))) })
		}
	}
	calls.Wait()
	assert.ElementsMatch(t, want, s.effects())
}

func TestATaskKeepsItsCallersKeyUntilItEnds(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	long := func(key string) context.Context {
		ctx := idemtest.Attempt{Key: key, Started: time.Now().Add(-48 * time.Hour)}.Context(t.Context())
		s.told(s.write(ctx, "note", strings.Repeat(key, 2000))) // a page, which must last too
		return ctx
	}
	swept := func() int {
		n, err := s.steps.Sweep(t.Context())
		require.NoError(t, err)
		return n
	}
	v := s.server()
	place := v.define(options{}, s.twoSteps(nil))
	s.strand(long("a"), "tea")
	require.NoError(t, place.Start(long("b"), "cake"))
	erased := long("c")
	require.NoError(t, place.Start(erased, "soup"))
	assert.Zero(t, swept())
	journal, err := s.steps.Journal(t.Context(), attempt.From(erased).Key)
	require.NoError(t, err)
	assert.Equal(t, []store.Step{{Name: "note"}, {Name: "task:place", Unfinished: true}}, journal.Steps)
	assert.WithinDuration(t, time.Now(), journal.Expires, 2*time.Hour)
	require.NoError(t, s.steps.EraseResults(t.Context(), attempt.From(erased).Key))
	assert.Equal(t, 1, swept(), "erasing lets go of the task")

	retry := s.attempt("a")
	s.told(s.write(retry, "note", ""))
	assert.Equal(t, "pay tea", s.told(place.Do(retry, "tea")))
	v.drain()
	assert.Equal(t, 2, swept(), "the key that no retry has renewed")
	assert.Equal(t, "pay pie", s.told(place.Do(s.attempt("b"), "pie")))
	assert.ElementsMatch(t, []string{"order tea", "order cake", "order soup", "order pie"}, s.column(`SELECT text FROM effects WHERE text LIKE 'order%'`))
	year := time.Now().AddDate(1, 0, 0).UnixMilli()
	assert.Empty(t, s.column(fmt.Sprint(`SELECT 'kept' FROM idempotency_steps WHERE expires > `, year)))
}

func TestATaskWhoseFirstStepIsTornIsNotBegunAgain(t *testing.T) {
	t.Parallel()
	for _, end := range []string{"ROLLBACK", "COMMIT"} {
		s := newSite(t)
		v := s.server()
		place := v.define(options{}, func(ctx context.Context, _ string) (string, error) {
			return once.Do(ctx, s.steps, "pay", func(tx pgx.Tx) (string, error) {
				_, _ = tx.Exec(ctx, end)
				_, err := tx.Exec(ctx, `INSERT INTO effects (text) VALUES ('pay')`)
				return "", err
			})
		})
		for range 2 {
			_, err := place.Do(s.attempt("a"), "tea")
			assert.ErrorIs(t, err, funcplugin.ErrUnknown, end)
		}
		assert.Equal(t, []string{"pay"}, s.effects(), end)
		require.Len(t, v.list(), 1, end)
		assert.Equal(t, []store.Step{{Name: "pay", Torn: true}}, v.list()[0].Steps, end)
	}
}

func TestTheCallerOfAFinishedTaskIsNotInDoubt(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(*site) (store.Store, error){
		"Redis": func(s *site) (store.Store, error) {
			return redisstore.New(s.Context(), redistest.StartReal(s).Client(s), redisstore.Config{AllowLoss: true})
		},
		"PostgreSQL": func(s *site) (store.Store, error) {
			records, err := pgstore.New(s.Context(), s.pool, pgstore.Config{})
			s.Cleanup(func() { records.Close() })
			return records, err
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, g := newSite(t), newGate()
			var err error
			s.records, err = open(s)
			require.NoError(t, err)
			v := s.server()
			place := v.define(options{}, s.twoSteps(nil))
			handler := v.caller(func(ctx context.Context, key string) (string, error) {
				switch key {
				case "retry":
					return place.Do(ctx, "")
				case "has a step":
					s.told(s.write(ctx, "task:note", key))
				case "has its lease":
					defer func() { _ = g.pass(ctx) }()
				}
				return "", errors.Join(place.Start(ctx, key), errBroken)
			})
			var callers sync.WaitGroup
			call := func(key string) { _, err := handler.Do(t.Context(), key, key); assert.ErrorIs(t, err, errBroken) }
			call("a")
			call("has a step")
			callers.Go(func() { call("has its lease") })
			<-g.reached
			v.drain()
			close(g.open)
			callers.Wait()

			manager, err := keys.New(s.records)
			require.NoError(t, err)
			count := func(state store.State) (n int) {
				for _, err := range manager.List(t.Context(), state) {
					assert.NoError(t, err)
					n++
				}
				return n
			}
			s.await(func() bool { return count(keys.Finished) == 2 })
			assert.Equal(t, 1, count(store.Abandoned))
			assert.Equal(t, "pay a", s.told(handler.Do(t.Context(), "a", "retry")))
		})
	}
}

func TestAFinishedTaskIsNotInDoubt(t *testing.T) {
	t.Parallel()
	s, records := newSite(t), memstore.New()
	s.records = unsaving{records}
	v := s.server()
	place := v.define(options{Lease: time.Minute}, s.twoSteps(nil))
	assert.Equal(t, "pay tea", s.told(place.Do(s.attempt("a"), "tea")))
	for range records.List(t.Context()) {
		t.Error("a brief first run has troubled the store")
	}

	s.strand(s.attempt("b"), "cake")
	assert.Equal(t, "pay cake", s.told(s.server().define(options{}, s.twoSteps(nil)).Do(s.attempt("b"), "cake")))
	s.await(func() bool {
		for entry := range records.List(t.Context()) {
			assert.Equal(t, store.Running, entry.State)
			return false
		}
		return true
	})
}

// unsaving leaves records as a server does that dies before it can save.
type unsaving struct{ store.Store }

func (unsaving) Save(context.Context, store.Attempt, []byte) error { return nil }

func TestSealingAndErasing(t *testing.T) {
	t.Parallel()
	const secret = "a secret"
	for _, sealed := range []bool{false, true} {
		s := newSite(t)
		exposed := func() bool {
			all := strings.Join(s.stored(), "\n")
			result := base64.StdEncoding.EncodeToString([]byte(`fv"pay ` + secret + `"`))
			return strings.Contains(all, hex.EncodeToString([]byte(secret))) || strings.Contains(all, hex.EncodeToString([]byte(result)))
		}
		plain := s.server().define(options{}, s.twoSteps(nil))
		if sealed {
			var err error
			s.records, err = sealstore.New(s.records, sealstore.Config{Keys: [][]byte{[]byte("thirty-two bytes, none at random")}})
			require.NoError(t, err)
			_, err = s.server().caller(plain.Do).Do(t.Context(), "b", secret)
			assert.ErrorContains(t, err, "sealed")
		}
		v := s.server()
		place := v.define(options{}, s.twoSteps(nil))
		var caller store.Key
		use := func(ctx context.Context, input string) (string, error) {
			caller = attempt.From(ctx).Key
			return "", errors.Join(place.Start(ctx, input), errBroken)
		}
		handler := v.caller(func(ctx context.Context, input string) (string, error) { return use(ctx, input) })
		_, err := handler.Do(t.Context(), "a", secret)
		require.ErrorIs(t, err, errBroken)
		assert.Equal(t, !sealed, exposed(), "the input")
		v.drain()
		assert.Equal(t, !sealed, exposed(), "the result")
		use = place.Do
		assert.Equal(t, "pay "+secret, s.told(handler.Do(t.Context(), "a", "")))

		require.NoError(t, s.steps.EraseResults(t.Context(), caller))
		assert.False(t, exposed(), "erasing the caller leaves nothing of the task")
	}
}
