package shop_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/plugin"
	"github.com/oapi-idempotency/oapi-idempotency/retry"
	"github.com/oapi-idempotency/oapi-idempotency/retry/internal/shop"
	"github.com/oapi-idempotency/oapi-idempotency/store/memstore"
)

// A fault is what the way to the server does to one request.
type fault struct {
	kind   faultKind
	status int
}

type faultKind string

const (
	loseRequest faultKind = "lose the request"
	loseAnswer  faultKind = "lose the answer"
	giveUp      faultKind = "pass it on, but answer"
	throttle    faultKind = "throttle"
	forward     faultKind = "redirect to the server"
	addSlash    faultKind = "redirect to add a slash"

	// These give what could be taken for a final answer.
	refuse     faultKind = "refuse"
	alter      faultKind = "add a query"
	sendAway   faultKind = "redirect to a refusal"
	sendToPage faultKind = "redirect to a page"
	showPortal faultKind = "show a portal"
)

func (f fault) seemsFinal() bool {
	return slices.Contains([]faultKind{refuse, alter, sendAway, sendToPage, showPortal}, f.kind)
}

// mayEndTheCall reports whether the client can be left with no safe way to ask again.
func (f fault) mayEndTheCall() bool {
	return f.kind == alter || f.kind != addSlash && (f.status == 307 || f.status == 308)
}

func pick[T any](dice *rand.Rand, from ...T) T { return from[dice.IntN(len(from))] }

func drawFault(dice *rand.Rand) fault {
	return pick(dice,
		fault{kind: loseRequest}, fault{kind: loseAnswer}, fault{kind: loseAnswer}, fault{kind: alter}, fault{kind: showPortal},
		fault{giveUp, pick(dice, 408, 500, 502, 503, 504, 500+dice.IntN(100))},
		fault{throttle, pick(dice, 425, 429)},
		fault{pick(dice, forward, addSlash), pick(dice, 307, 308)},
		fault{refuse, pick(dice, 400, 401, 403, 404, 409, 400+dice.IntN(100))},
		fault{sendAway, pick(dice, 302, 307, 308)},
		fault{sendToPage, pick(dice, 301, 302, 303, 307, 308)})
}

// A caller is how the client is set up.
type caller struct {
	maxTries int
	doer     string
}

// A scenario is one call, and all that happens to it.
type scenario struct {
	caller
	faults   []fault
	lasting  bool   // the last fault never ends
	status   int    // the handler's; below 400, it has had its effect
	location string // where a handler that redirects sends the client

	requests, runs int
	passedOn       int // how often the write reached a service that knows no keys
}

func drawScenario(dice *rand.Rand) *scenario {
	s := &scenario{
		lasting: dice.IntN(3) == 0,
		caller: caller{
			maxTries: pick(dice, 1, 2, 3, 4, 12, 12, 12, 12),
			doer:     pick(dice, "keeps connections", "closes connections", "follows no redirect"),
		},
		status:   pick(dice, 200, 201, 201, 201, 303, 307, 308, 400, 402, 402, 404, 409),
		location: pick(dice, "/page", "/forbidden", "/busy"),
	}
	for range 1 + dice.IntN(4) {
		s.faults = append(s.faults, drawFault(dice))
	}
	return s
}

func (s *scenario) hadEffect() bool { return s.runs > 0 && s.status < 400 }

// mustBeAnswered reports whether the client had every chance to get the handler's
// answer: the faults end, and no two answers on the way can be confused.
func (s *scenario) mustBeAnswered() bool {
	seemFinal := 0
	for _, f := range s.faults {
		if f.seemsFinal() {
			seemFinal++
		}
	}
	distinct := s.status == 201 || s.status == 402 && !slices.Contains(s.faults, fault{refuse, 402})
	return s.runs > 0 && !s.lasting && s.maxTries == 12 && s.doer != "follows no redirect" && s.status/100 != 3 &&
		!slices.ContainsFunc(s.faults, fault.mayEndTheCall) && (seemFinal == 0 || seemFinal == 1 && distinct)
}

// A gauntlet is the real server behind the faults of its current scenario.
type gauntlet struct {
	server *shopServer
	mu     sync.Mutex
	*scenario
}

func (g *gauntlet) handle(c echo.Context, _ int, _ run) error {
	g.runs++
	c.Response().Header().Set("Location", g.location)
	c.Response().Header().Set("From-Handler", "true")
	return c.JSON(g.status, "the handler's")
}

func (g *gauntlet) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch path := strings.TrimSuffix(strings.TrimPrefix(r.URL.Path, "/moved"), "/"); {
	case path == "/page":
		if r.Method == http.MethodPost {
			g.passedOn++
		}
		w.WriteHeader(http.StatusOK)
	case path == "/forbidden":
		w.WriteHeader(http.StatusForbidden)
	case path == "/busy":
		w.WriteHeader(http.StatusTooManyRequests)
	case path != r.URL.Path || g.requests >= len(g.faults) && !g.lasting:
		r.URL.Path = path
		g.server.serve(w, r)
	default:
		g.requests++
		g.inflict(g.faults[min(g.requests, len(g.faults))-1], w, r)
	}
}

func (g *gauntlet) inflict(f fault, w http.ResponseWriter, r *http.Request) {
	switch f.kind {
	case loseRequest:
		hangUp(w, r)
	case loseAnswer:
		g.server.loseAnswer(w, r)
	case giveUp:
		g.server.serve(httptest.NewRecorder(), r)
		w.WriteHeader(f.status)
	case throttle, refuse:
		w.WriteHeader(f.status)
	case forward:
		http.Redirect(w, r, "/moved"+r.URL.Path, f.status)
	case addSlash:
		http.Redirect(w, r, r.URL.Path+"/", f.status)
	case alter:
		r.URL.RawQuery = "via=proxy"
		g.server.serve(w, r)
	case sendAway:
		http.Redirect(w, r, "/forbidden", f.status)
	case sendToPage:
		http.Redirect(w, r, "/page", f.status)
	case showPortal:
		portal(w, r)
	}
}

func TestResultOfACallAgreesWithItsEffect(t *testing.T) {
	g := new(gauntlet)
	g.server = openShop(t, memstore.New(), plugin.Routes{}, g.handle)
	gateway := httptest.NewServer(g)
	defer gateway.Close()
	doers := map[string]*http.Client{
		"keeps connections":  gateway.Client(),
		"closes connections": {Transport: &http.Transport{DisableKeepAlives: true}},
		"follows no redirect": {
			Transport:     gateway.Client().Transport,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}

	results, clients := map[string]int{}, map[caller]*shop.ClientWithResponses{}
	for seed := range uint64(600) {
		s := drawScenario(rand.New(rand.NewPCG(seed, 0)))
		g.mu.Lock()
		g.scenario = s
		g.mu.Unlock()
		if clients[s.caller] == nil {
			cfg := retry.Config{MaxTries: s.maxTries, MaxInterval: time.Microsecond}
			client, err := shop.NewIdempotentClient(gateway.URL, cfg, shop.WithHTTPClient(doers[s.doer]))
			require.NoError(t, err)
			clients[s.caller] = client
		}

		resp, err := clients[s.caller].CreateOrderWithResponse(t.Context(), tea)
		g.mu.Lock()
		ended := *s
		g.mu.Unlock()
		results[ended.check(t, fmt.Sprintf("seed %d: %+v", seed, ended), resp, err)]++
	}
	t.Log(results)
	for _, result := range []string{"success", "the handler's refusal", "another's refusal", "unknown"} {
		assert.Greater(t, results[result], 40, result)
	}
}

// check holds the result of a call against what happened, and names its kind.
func (s *scenario) check(t *testing.T, story string, resp *shop.CreateOrderResponse, err error) string {
	require.LessOrEqual(t, max(s.runs, s.passedOn), 1, story)
	if s.mustBeAnswered() {
		require.NoError(t, err, story)
		require.Equal(t, s.status, resp.StatusCode(), story)
	}
	switch {
	case errors.Is(err, retry.ErrOutcomeUnknown):
		return "unknown"
	case err != nil:
		require.False(t, s.hadEffect(), "an error hid an effect; %s", story)
		return "error"
	case resp.StatusCode() < 300:
		require.True(t, s.hadEffect(), "a success had no effect; %s", story)
		return "success"
	case resp.HTTPResponse.Header.Get("From-Handler") == "":
		require.False(t, s.hadEffect(), "a %d hid an effect; %s", resp.StatusCode(), story)
		return "another's refusal"
	case resp.StatusCode() < 400:
		return "the handler's redirect"
	}
	return "the handler's refusal"
}
