package conformance

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/gin-gonic/gin"
	echo4 "github.com/labstack/echo/v4"
	middleware4 "github.com/labstack/echo/v4/middleware"
	echo5 "github.com/labstack/echo/v5"
	middleware5 "github.com/labstack/echo/v5/middleware"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/plugin/idem"
	"github.com/oapi-idempotency/oapi-idempotency/policy"
)

// charging is a valid request for the operation whose strict response is typed.
func charging(r *http.Request) { target("/charges")(r); body(`{"amount":1}`)(r) }

func TestAnErrorIsAnAnswer(t *testing.T) {
	everywhere(t, func(t *rig) {
		s := setup{handler: declined}.start(t)
		for name, operation := range map[string]change{"thing": target("/things/1"), "charge": charging} {
			first := s.post(key(name), operation)
			s.fresh(http.StatusPaymentRequired, first)
			require.Equal(t, 1, strings.Count(first.body, "declined"))
			require.Equal(t, s.post(key(), operation).body, first.body, "as it is without a key")
			s.replays(first, s.post(key(name), operation))
		}
		s.ran(4)
	})
}

func TestAnErrorAfterAWholeAnswerChangesNothing(t *testing.T) {
	on(t, echoes, func(t *rig) {
		s := setup{handler: then(created, declined)}.start(t)
		first := s.post()
		s.fresh(http.StatusCreated, first)
		s.replays(first, s.post())
	})
}

func TestAParameterThatDoesNotBindIsAnAnswer(t *testing.T) {
	everywhere(t, func(t *rig) {
		s := setup{}.start(t)
		first := s.post(target("/things/one"))
		s.fresh(http.StatusBadRequest, first)
		s.replays(first, s.post(target("/things/one")))
		s.ran(0)
	})
}

func TestAHooksOwnErrorIsNotShownToTheClient(t *testing.T) {
	everywhere(t, func(t *rig) {
		s := scoped(nil, errors.New("the password is wrong")).start(t)
		r := s.post()
		s.fresh(http.StatusInternalServerError, r)
		require.NotContains(t, r.body, "password")
		s.ran(0)
	})
}

func TestAnIdemErrorChoosesItsStatusOnAnyRouter(t *testing.T) {
	everywhere(t, func(t *rig) {
		cause := &idem.Error{Status: http.StatusForbidden, Message: "not yours", Err: errors.New("the password is wrong")}
		s := scoped(nil, fmt.Errorf("wrapped: %w", cause)).start(t)
		r := s.post()
		s.fresh(http.StatusForbidden, r)
		require.Contains(t, r.body, "not yours")
		require.NotContains(t, r.body, "password")
	})
}

func TestAHandlersErrorMeansTheSameWithAndWithoutAKey(t *testing.T) {
	everywhere(t, func(t *rig) {
		s := setup{handler: func(*call) error { return &idem.Error{Status: http.StatusForbidden} }}.start(t)
		unmarked := s.post(target("/unmarked"))
		s.fresh(unmarked.status, s.post())
		s.fresh(unmarked.status, s.post(key()))
	})
}

func TestOuterMiddlewareStillLearnsTheError(t *testing.T) {
	on(t, []framework{onEcho4, onEcho5, onGin}, func(t *rig) {
		var log logBuffer
		note := func(status int, err error) error { _, err = fmt.Fprintln(&log, status, err); return err }
		logger := layer{
			echo4: middleware4.RequestLoggerWithConfig(middleware4.RequestLoggerConfig{
				LogError: true, LogStatus: true, HandleError: true,
				LogValuesFunc: func(_ echo4.Context, v middleware4.RequestLoggerValues) error { return note(v.Status, v.Error) },
			}),
			echo5: middleware5.RequestLoggerWithConfig(middleware5.RequestLoggerConfig{
				LogStatus: true, HandleError: true,
				LogValuesFunc: func(_ *echo5.Context, v middleware5.RequestLoggerValues) error { return note(v.Status, v.Error) },
			}),
			gin: gin.LoggerWithWriter(&log),
		}
		s := setup{handler: declined, outer: use(logger)}.start(t)
		first := s.post()
		log.await(t, "402")
		if t.router != (router{onGin, true}) { // whose generated code keeps the error to itself
			log.await(t, "declined")
		}
		s.replays(first, s.post())
	})
}

func careless(c *call) error { return c.text(http.StatusTeapot, "once") }

func TestACarelessErrorHandlerDoesNotDoubleTheBody(t *testing.T) {
	on(t, echoes, func(t *rig) {
		s := setup{handler: declined, onEchoError: careless, outer: use(layer{
			echo4: middleware4.GzipWithConfig(middleware4.GzipConfig{MinLength: 100}),
			echo5: middleware5.Gzip(),
		})}.start(t)
		for _, encoding := range []string{"gzip", "identity"} {
			first := s.post(key(encoding), header("Accept-Encoding", encoding))
			require.Equal(t, "once", decoded(t, first))
			s.replays(first, s.post(key(encoding), header("Accept-Encoding", encoding)))
		}
	})
}

// rendering has Echo answer an error, and passes that on or not.
func rendering(passOn bool) layer {
	result := func(err error) error {
		if passOn {
			return err
		}
		return nil
	}
	return layer{
		echo4: func(next echo4.HandlerFunc) echo4.HandlerFunc {
			return func(c echo4.Context) error {
				err := next(c)
				c.Error(err)
				return result(err)
			}
		},
		echo5: func(next echo5.HandlerFunc) echo5.HandlerFunc {
			return func(c *echo5.Context) error {
				err := next(c)
				c.Echo().HTTPErrorHandler(c, err)
				return result(err)
			}
		},
	}
}

func TestAnErrorThatInnerMiddlewareRenderedIsReplayed(t *testing.T) {
	on(t, echoes, func(t *rig) {
		for _, passOn := range []bool{true, false} {
			s := setup{handler: declined, onEchoError: careless, after: use(rendering(passOn))}.start(t)
			first := s.post()
			require.Equal(t, "once", first.body)
			s.replays(first, s.post())
		}
	})
}

func TestAnErrorThatInnerMiddlewareSwallowsStillCutsAnAnswerShort(t *testing.T) {
	on(t, echoes, func(t *rig) {
		s := setup{handler: then(flushing("start,"), declined), after: use(rendering(false))}.start(t)
		s.post()
		s.refuses(policy.Unreplayable, s.post())
	})
}

func TestEchosHooksAreStoredForTheHandlerAndFreshForOuterMiddleware(t *testing.T) {
	on(t, echoes, func(t *rig) {
		hook := func(name string) handler {
			return func(c *call) error {
				c.w.(interface{ Before(func()) }).Before(func() { c.w.Header().Add(name, c.r.Header.Get("Try")) })
				return nil
			}
		}
		s := setup{outer: use(doing(hook("Outer"))), handler: then(hook("Inner"), created)}.start(t)
		first, replay := s.post(header("Try", "1")), s.post(header("Try", "2"))
		s.replays(first, replay)
		require.Equal(t, []string{"1"}, replay.header["Inner"])
		require.Equal(t, []string{"2"}, replay.header["Outer"])
	})
}

func TestARecoveredPanicIsReplayedFromInside(t *testing.T) {
	everywhere(t, func(t *rig) {
		s := setup{profile: policy.Aeses, after: use(recovering), handler: panics}.start(t)
		first := s.post()
		s.fresh(http.StatusInternalServerError, first)
		s.replays(first, s.post())
		s.ran(1)
	})
}

func TestARecoveredPanicIsNeverAShortSuccess(t *testing.T) {
	everywhere(t, func(t *rig) {
		half := func(c *call) error { return c.text(http.StatusOK, "half") }
		for _, start := range []handler{half, flushing("half")} {
			s := setup{after: use(recovering), handler: then(start, panics)}.start(t)
			s.post()
			s.refuses(policy.Unreplayable, s.post())
			s.ran(1)
		}
	})
}

func TestAPanicThatNobodyRecoversSettlesTheKey(t *testing.T) {
	everywhere(t, func(t *rig) {
		for _, h := range []handler{panics, func(*call) error { panic(http.ErrAbortHandler) }} {
			s := setup{profile: policy.Aeses, adjust: longLease, handler: h}.start(t)
			require.Error(t, s.do(s.request()).err)
			s.refuses(policy.Unknown, s.post())
		}
	})
}
