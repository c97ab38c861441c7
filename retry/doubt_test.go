package retry_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/policy"
	"github.com/oapi-idempotency/oapi-idempotency/retry"
)

func TestAfterALostAnswerOnlyAReplayIsARefusal(t *testing.T) {
	p, cfg := policy.Aeses.Policy(), retry.Config{MaxTries: 3, MaxInterval: time.Nanosecond}
	var answers []http.HandlerFunc
	client := wrap(t, doerFunc(func(req *http.Request) (*http.Response, error) {
		w, next := httptest.NewRecorder(), answers[0]
		if answers = answers[1:]; next == nil {
			return nil, io.ErrUnexpectedEOF
		}
		next(w, req)
		return w.Result(), nil
	}), fakeURL, p, cfg)
	for status := 300; status < 600; status++ {
		plain, replay := answer(status, ""), answer(status, "", p.ReplayHeader, "true")
		answers = []http.HandlerFunc{nil, plain, plain}
		require.ErrorIs(t, post(t.Context(), t, client, fakeURL+"/charges").err, retry.ErrOutcomeUnknown, status)
		answers = []http.HandlerFunc{nil, plain, replay}
		if got := post(t.Context(), t, client, fakeURL+"/charges"); status < 500 {
			require.Equal(t, status, got.status)
		} else {
			require.ErrorIs(t, got.err, retry.ErrOutcomeUnknown, status)
		}
	}
}

func TestRefusalIsQuestionedOnce(t *testing.T) {
	p := policy.Default.Policy()
	got := script(t, hangUp, answer(404, "", "Retry-After", "3600")).charge(t, p, quick)
	require.ErrorContains(t, got.err, "404 Not Found, which is not known to be the answer for this key")
	assert.Equal(t, 3, got.Tries)

	got = script(t, hangUp, answer(404, ""), answer(402, "no"), answer(402, "no", p.ReplayHeader, "true")).charge(t, p, quick)
	assert.Equal(t, "no", got.body, "another answer is questioned in its turn")
}

func TestOnlyUnavailableShowsThatNothingRan(t *testing.T) {
	p := policy.Default.Policy()
	for _, next := range []int{401, 429} {
		for _, gaveUp := range []int{408, 500, 502, 503, 504, 520, 599} {
			got := script(t, answer(gaveUp, "upstream timed out"), answer(next, "")).charge(t, p, quickTries(4))
			require.ErrorIs(t, got.err, retry.ErrOutcomeUnknown, "%d, then %d", gaveUp, next)
		}
		assert.Equal(t, next, script(t, refusal(t, p, policy.Unavailable), answer(next, "")).charge(t, p, quickTries(4)).status)
	}
	assert.Equal(t, 503, script(t, refusal(t, p, policy.Unavailable)).charge(t, p, quickTries(2)).status)

	p.Envelope.Body = `{"status":"$status"}`
	got := script(t, refusal(t, p, policy.Unavailable), answer(401, "")).charge(t, p, quick)
	require.ErrorIs(t, got.err, retry.ErrOutcomeUnknown, "anybody could have written that body")
}

// Another process may have paid under that key.
func TestCallersKeyBeginsInDoubt(t *testing.T) {
	for name, c := range map[string]struct {
		set  func(*policy.Policy)
		edit editor
	}{
		"Key":    {func(*policy.Policy) {}, retry.Key("k")},
		"Resume": {func(*policy.Policy) {}, retry.Resume("k")},
		"header": {func(*policy.Policy) {}, header("Idempotency-Key", "k")},
		"query":  {func(p *policy.Policy) { p.KeyQuery = "once" }, query("once=k")},
		"body":   {func(p *policy.Policy) { p.KeyFields = []string{"/amount"} }, header("Content-Type", jsonType)},
	} {
		p := policy.Default.Policy()
		c.set(p)
		for _, refused := range []http.HandlerFunc{answer(403, "no"), answer(429, "no"), refusal(t, p, policy.Unavailable), refusal(t, p, policy.Reused)} {
			require.ErrorIs(t, script(t, refused).charge(t, p, quickTries(3), c.edit).err, retry.ErrOutcomeUnknown, name)
		}
		server := script(t, answer(402, "no"), answer(402, "no", p.ReplayHeader, "true"))
		assert.Equal(t, 402, server.charge(t, p, quick, c.edit).status, name)
		server.Close()
		require.ErrorIs(t, server.charge(t, p, quickTries(1), c.edit).err, retry.ErrOutcomeUnknown, name)
	}
}

func TestRefusalThatCannotComeBackAsAReplay(t *testing.T) {
	unmarked := policy.Default.Policy()
	unmarked.ReplayHeader = ""
	for _, p := range []*policy.Policy{unmarked, policy.Webhook.Policy()} {
		assert.Equal(t, 402, script(t, answer(402, "no")).charge(t, p, quick).status, "nothing came before it")
		assert.Equal(t, "done", script(t, hangUp, answer(401, ""), created).charge(t, p, quick).body)

		got := script(t, hangUp, answer(402, "no")).charge(t, p, quick)
		require.ErrorIs(t, got.err, retry.ErrOutcomeUnknown)
		assert.Equal(t, 2, got.Tries, "asking again would show nothing")
		var failure *retry.Error
		require.ErrorAs(t, got.err, &failure)
		said, err := io.ReadAll(failure.Last.Body)
		require.NoError(t, err)
		assert.Equal(t, "no", string(said))
	}
}

func TestStatusThatTheSpecLeavesInDoubt(t *testing.T) {
	p := policy.Default.Policy()
	p.InDoubt, p.Release = policy.Statuses{4}, policy.Statuses{422}
	for _, status := range []int{409, 424, 429} {
		require.ErrorIs(t, script(t, answer(status, "")).charge(t, p, quickTries(2)).err, retry.ErrOutcomeUnknown, status)
	}
	assert.Equal(t, 422, script(t, answer(422, "")).charge(t, p, quick).status, "release counts first")
}

func TestPermanentErrorKeepsTheDoubtOfEarlierTries(t *testing.T) {
	server := script(t, hangUp)
	expiring := doerFunc(func(req *http.Request) (*http.Response, error) {
		if len(server.keys()) > 0 {
			return nil, retry.Permanent(io.ErrClosedPipe)
		}
		return server.Client().Do(req)
	})
	got := post(t.Context(), t, wrap(t, expiring, server.URL, policy.Default.Policy(), quick), server.URL+"/charges")
	require.ErrorIs(t, got.err, retry.ErrOutcomeUnknown)
	require.ErrorIs(t, got.err, io.ErrClosedPipe)
	assert.Equal(t, 2, got.Tries)
	assert.NoError(t, retry.Permanent(nil))
}

func TestConflictOfAServerThatKeepsToTheDraft(t *testing.T) {
	p := policy.IETF.Policy()
	outstanding := `{"type":"https://example.com/idempotency","title":"A request is outstanding"}`
	got := script(t, answer(409, outstanding), answer(409, "", "Link", "</idempotency>"), created).charge(t, p, quick)
	assert.Equal(t, "done", got.body)

	got = script(t, answer(409, outstanding)).charge(t, p, quickTries(3))
	require.ErrorIs(t, got.err, retry.ErrOutcomeUnknown)
	assert.Equal(t, 409, script(t, answer(409, outstanding), created).charge(t, policy.Default.Policy(), quick).status)
}

func TestRedirectThatDropsTheWriteIsNoSuccess(t *testing.T) {
	for _, status := range []int{301, 302, 303} {
		server := script(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodGet {
				http.Redirect(w, r, "/v2/charges?token=secret", status)
			}
		})
		got := server.charge(t, policy.Default.Policy(), quick)
		require.ErrorContains(t, got.err, "GET "+server.URL+"/v2/charges answered 200 OK")
		assert.Equal(t, 2, got.Tries)
	}
}

func TestRedirectThatADoerFollowsByItself(t *testing.T) {
	server := script(t, answer(200, "a list"))
	follower := doerFunc(func(*http.Request) (*http.Response, error) { return server.Client().Get(server.URL) })
	got := post(t.Context(), t, wrap(t, follower, server.URL, policy.Default.Policy(), quick), server.URL+"/charges")
	require.ErrorIs(t, got.err, retry.ErrOutcomeUnknown)
}

func TestDoerWithRetriesOfItsOwn(t *testing.T) {
	server := script(t, answer(504, ""), answer(401, ""))
	twice := doerFunc(func(req *http.Request) (*http.Response, error) {
		resp, err := server.Client().Do(req)
		require.NoError(t, err)
		require.NoError(t, resp.Body.Close())
		req.Body, _ = req.GetBody()
		return server.Client().Do(req)
	})
	got := post(t.Context(), t, wrap(t, twice, server.URL, policy.Default.Policy(), quick), server.URL+"/charges")
	require.ErrorIs(t, got.err, retry.ErrOutcomeUnknown)
}

func TestRefusalBehindARedirectToAnotherHost(t *testing.T) {
	target := script(t, answer(401, "who?"))
	got := script(t, answer(308, "", "Location", target.URL+"/charges")).charge(t, policy.Default.Policy(), quick)
	assert.Equal(t, 401, got.status, "the same write has only moved")
	assert.Equal(t, []string{got.Key}, target.keys())
	assert.Equal(t, []string{chargeBody}, target.sentBodies())
}

// The target stands for a service that knows no keys, and pays for each request.
func TestWriteThatARedirectPassedOnIsNotSentAgain(t *testing.T) {
	p := policy.Default.Policy()
	for name, c := range map[string]struct {
		target    http.HandlerFunc
		successAt []string
	}{
		"201":       {created, []string{"/charges", "/v2/charges", "/payments"}},
		"200":       {answer(200, "{}"), []string{"/charges", "/v2/charges"}},
		"a replay":  {answer(200, "{}", p.ReplayHeader, "true"), []string{"/charges", "/v2/charges", "/payments"}},
		"402":       {target: answer(402, "")},
		"500":       {target: answer(500, "")},
		"303":       {target: answer(303, "", "Location", script(t, answer(200, "")).URL)},
		"no answer": {target: hangUp},
		"half":      {target: breakOff(1)},
	} {
		for _, status := range []int{307, 308} {
			for _, path := range []string{"/charges", "/v2/charges", "/payments"} {
				target, story := script(t, c.target), fmt.Sprint(name, " behind a ", status, " to ", path)
				got := script(t, answer(status, "", "Location", target.URL+path)).charge(t, p, quickTries(3), retry.Key("k"))
				assert.Len(t, target.keys(), 1, story)
				if slices.Contains(c.successAt, path) {
					require.NoError(t, got.err, story)
				} else {
					require.ErrorIs(t, got.err, retry.ErrOutcomeUnknown, story)
					require.ErrorContains(t, got.err, "may know nothing of keys", story)
				}
			}
		}
	}
}

func TestNextCallDoesNotRepeatAWriteThatWasPassedOn(t *testing.T) {
	target := script(t, answer(200, "paid"))
	server := script(t, answer(307, "", "Location", target.URL+"/payments"))
	client := wrap(t, server.Client(), server.URL, policy.Default.Policy(), quick)
	first := post(t.Context(), t, client, server.URL+"/charges")
	require.ErrorIs(t, first.err, retry.ErrOutcomeUnknown)
	require.ErrorIs(t, post(t.Context(), t, client, server.URL+"/charges", retry.Key(first.Key)).err, retry.ErrOutcomeUnknown)
	assert.Len(t, target.keys(), 1)
}

func TestNetHTTPDoesNotResendBehindARedirect(t *testing.T) {
	p, target := policy.Default.Policy(), script(t, created, hangUp, created)
	server := script(t, answer(307, "", "Location", target.URL+"/charges"))
	require.NoError(t, server.charge(t, p, quick).err) // leaves a connection to reuse
	require.ErrorIs(t, server.charge(t, p, quick).err, retry.ErrOutcomeUnknown)
	assert.Len(t, target.keys(), 2)
}

func TestRedirectsThatLeaveRetriesSafe(t *testing.T) {
	p := policy.Default.Policy()
	slash := answer(307, "", "Location", "/charges/")
	assert.Equal(t, "done", script(t, slash, answer(502, ""), slash, created).charge(t, p, quick).body, "it is the same operation")

	busy := script(t, answer(429, ""), created)
	assert.Equal(t, "done", script(t, answer(307, "", "Location", busy.URL+"/v2/charges")).charge(t, p, quick).body, "it did nothing")

	p.KeyQuery = "once"
	got := script(t, slash, answer(502, ""), created).charge(t, p, quick)
	require.ErrorIs(t, got.err, retry.ErrOutcomeUnknown, "but this one has dropped the key")
}

func TestDoerThatChangesTheURLIsNoRedirect(t *testing.T) {
	server := script(t, hangUp, created)
	balancer := doerFunc(func(req *http.Request) (*http.Response, error) {
		req.URL.Host = server.Listener.Addr().String()
		return server.Client().Do(req)
	})
	assert.Equal(t, "done", post(t.Context(), t, wrap(t, balancer, fakeURL, policy.Default.Policy(), quick), fakeURL+"/charges").body)
}
