package conformance

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	echo4 "github.com/labstack/echo/v4"
	echo5 "github.com/labstack/echo/v5"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/internal/core/attempt"
	"github.com/oapi-idempotency/oapi-idempotency/plugin/idem"
	"github.com/oapi-idempotency/oapi-idempotency/policy"
	"github.com/oapi-idempotency/oapi-idempotency/store"
	"github.com/oapi-idempotency/oapi-idempotency/store/memstore"
)

func fails(*call) error { return errors.New("the mail could not be sent") }

func TestByDefaultAHandlerThatFailsDoesNotRunAgain(t *testing.T) {
	everywhere(t, func(t *rig) {
		for _, h := range []handler{fails, panics, status(http.StatusServiceUnavailable), then(status(http.StatusBadGateway), fails)} {
			s := setup{generated: true, outer: use(recovering), handler: h}.start(t)
			require.GreaterOrEqual(t, s.post().status, http.StatusInternalServerError)
			s.refuses(policy.Unknown, s.post())
			s.logged("may have had its effect")
			s.ran(1)
		}
	})
}

func TestMiddlewareThatFailsBeforeTheHandlerLeavesTheKeyFree(t *testing.T) {
	everywhere(t, func(t *rig) {
		for name, s := range t.mounts(func(c *call) error {
			if c.r.Header.Get("Sessions") == "down" {
				return failure(http.StatusServiceUnavailable)
			}
			return nil
		}) {
			t.Run(name, func(t *rig) {
				s := s.start(t)
				s.fresh(http.StatusServiceUnavailable, s.post(header("Sessions", "down")))
				s.fresh(http.StatusCreated, s.post())
			})
		}
	})
}

func TestTheLastWordOfAHandlerThatIsLeftBehindCounts(t *testing.T) {
	on(t, []framework{onStd}, func(t *rig) {
		var cases sync.WaitGroup
		defer cases.Wait()
		for place, timed := range t.places(timeout(brief)) {
			for name, words := range map[string][2]func(context.Context){"Keep": {idem.Release, idem.Keep}, "Release": {idem.Keep, idem.Release}} {
				if place == "outside" { // where the plugin is left behind too, and has the handler's own answer
					continue
				}
				t.Go(&cases, place+", "+name, func(t *rig) {
					g, timed := newGate(t), timed
					timed.profile, timed.handler = policy.Stripe, then(calling(words[0]), g.before(calling(words[1])))
					s := timed.start(t)
					first, other := s.firstRun(), s.beside()
					other.refuses(policy.InFlight, other.post())
					g.open()
					if name == "Keep" {
						other.replays(first, other.settled())
					} else {
						other.fresh(http.StatusCreated, other.settled())
					}
				})
			}
		}
	})
}

func TestAStrictGinHandlersContextEnds(t *testing.T) {
	t.Parallel()
	together(t, startRedis(t), []router{{onGin, true}}, func(t *rig) {
		for _, mount := range []string{"", "/group"} {
			s := setup{mount: mount, outer: use(timeout(brief)), handler: func(c *call) error {
				if c.ctx.Done() == nil {
					return nil
				}
				<-c.ctx.Done()
				return failure(http.StatusGatewayTimeout)
			}}.start(t)
			s.fresh(http.StatusGatewayTimeout, s.firstRun())
		}
	})
}

// translating is outer middleware that makes a 402 of any error, as one or in its place.
func translating(writes bool) layer {
	return layer{
		echo4: func(next echo4.HandlerFunc) echo4.HandlerFunc {
			return func(c echo4.Context) error {
				if err := next(c); err == nil {
					return nil
				} else if writes {
					return c.String(http.StatusPaymentRequired, "declined")
				}
				return echo4.ErrPaymentRequired
			}
		},
		echo5: func(next echo5.HandlerFunc) echo5.HandlerFunc {
			return func(c *echo5.Context) error {
				if err := next(c); err == nil {
					return nil
				} else if writes {
					return c.String(http.StatusPaymentRequired, "declined")
				}
				return echo5.NewHTTPError(http.StatusPaymentRequired, "declined")
			}
		},
	}
}

func TestOuterMiddlewareThatAnswersErrorsIsHeardOrNamed(t *testing.T) {
	on(t, echoes, func(t *rig) {
		for writes, failing := range map[bool]handler{true: fails, false: func(*call) error { return failure(http.StatusInternalServerError) }} {
			translated := setup{outer: use(translating(writes)), handler: then(setting("Retry-After", "9"), failing)}
			s := translated.start(t)
			first, bare := s.post(), s.post(key())
			s.fresh(http.StatusPaymentRequired, first)
			require.Equal(t, bare.body, first.body)
			require.Equal(t, bare.header["Content-Type"], first.header["Content-Type"])
			require.Equal(t, "9", first.header.Get("Retry-After"))
			s.refuses(policy.Unknown, s.post())
			s.logged("Routes.After")

			translated.profile = policy.Aeses // which stores the 500
			s = translated.start(t)
			s.replays(s.post(), s.post())
			s.logged("Routes.After")

			translated.profile, translated.config.Steps = "", steps{&trail{Trail: attempt.Trail{Committed: true, Missed: true}}}
			s = translated.start(t)
			s.fresh(http.StatusInternalServerError, s.post()) // as a 402 would hide the step
		}
	})
}

// A trail stands in for steps, whose own tests have the real ones.
type trail struct {
	attempt.Trail
	looks atomic.Int32
	away  atomic.Bool
}

type steps struct{ *trail }

func (s steps) Trail(context.Context, *attempt.Run) (attempt.Trail, error) {
	if s.looks.Add(1); s.away.Load() {
		return attempt.Trail{}, errAway
	}
	return s.trail.Trail, nil
}

func TestStepsLetARequestThatWouldFreeItsKeyRunAgain(t *testing.T) {
	onEachDatabase(t, func(t *rig) {
		found := &trail{Trail: attempt.Trail{Committed: true}}
		s := setup{config: config{Steps: steps{found}}, after: use(doing(authenticate(http.StatusUnauthorized))), handler: func(c *call) error {
			return []handler{status(http.StatusTooManyRequests), then(calling(idem.Release), status(http.StatusBadGateway)), created}[c.run-1](c)
		}}.start(t)
		s.refuses(policy.InFlight, s.post(token("good")))
		held, err := s.store.(store.Admin).Inspect(t.Context(), theKey)
		require.NoError(t, err)
		require.Equal(t, store.Abandoned, held.State)
		s.refuses(policy.Reused, s.post(token("good"), body("{}")))
		s.fresh(http.StatusUnauthorized, s.post())
		s.fresh(http.StatusBadGateway, s.post(token("good")))

		found.looks.Store(0)
		s.replays(s.post(token("good")), s.post(token("good")))
		require.Zero(t, found.looks.Load(), "a success costs no look")
	})
}

func TestARefusalWaitsForTheStepsToBeAsked(t *testing.T) {
	anywhere(t, func(t *rig) {
		found := &trail{}
		found.away.Store(true)
		s := setup{config: config{Steps: steps{found}}, handler: declined}.start(t)
		s.refuses(policy.InFlight, s.post())
		s.refuses(policy.InFlight, s.post())
		found.away.Store(false)
		require.Equal(t, http.StatusPaymentRequired, s.settled().status)
		s.ran(1)
	})
}

func TestARefusalThatARerunCouldOverturnIsNotGivenUntilItIsStored(t *testing.T) {
	anywhere(t, func(t *rig) {
		records := &unsavingStore{Store: memstore.New()}
		s := setup{profile: policy.Repass, config: config{Store: records}, handler: declined}.start(t)
		s.refuses(policy.InFlight, s.post())
		records.well.Store(true)
		require.Equal(t, http.StatusPaymentRequired, s.settled().status)
		s.ran(1)
	})
}
