package retry_test

import (
	"context"
	"math"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/policy"
	"github.com/oapi-idempotency/oapi-idempotency/retry"
)

// fakeURL is for tests whose Doer opens no socket.
const fakeURL = "http://api.invalid"

// timeline makes a call on a fake clock, and returns when each try began.
func timeline(t *testing.T, p *policy.Policy, cfg retry.Config, timeout time.Duration, h http.HandlerFunc) (tries []time.Duration, got outcome) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		next := doerFunc(func(req *http.Request) (*http.Response, error) {
			tries = append(tries, time.Since(start))
			w := httptest.NewRecorder()
			h(w, req)
			return w.Result(), nil
		})
		ctx, cancel := context.WithTimeout(t.Context(), timeout)
		defer cancel()
		got = post(ctx, t, wrap(t, next, fakeURL, p, cfg), fakeURL+"/charges")
	})
	return tries, got
}

const never = 1000 * time.Hour

func TestBackoffIsExponentialWithJitter(t *testing.T) {
	tries, _ := timeline(t, policy.Default.Policy(), retry.Config{}, never, answer(503, ""))
	again, _ := timeline(t, policy.Default.Policy(), retry.Config{}, never, answer(503, ""))
	assert.NotEqual(t, tries, again)
	require.Greater(t, len(tries), 8)
	want := 100 * time.Millisecond
	for i := 1; i < len(tries); i++ {
		assert.InEpsilon(t, want, tries[i]-tries[i-1], 0.501)
		want = min(2*want, 5*time.Second)
	}
}

func TestTheLongestIntervalMeansOneTry(t *testing.T) {
	for range 20 { // as the jitter varies
		tries, _ := timeline(t, policy.Default.Policy(), retry.Config{InitialInterval: math.MaxInt64}, never, answer(http.StatusCreated, "{}"))
		require.Len(t, tries, 1)
	}
}

func TestCallOutlastsTheLeaseAndEndsInsideTheTTL(t *testing.T) {
	for _, tc := range []struct{ lease, ttl, maxElapsed, after, before time.Duration }{
		{lease: 15 * time.Second, ttl: 24 * time.Hour, after: 45 * time.Second, before: time.Minute},
		{lease: 5 * time.Minute, ttl: 24 * time.Hour, after: 19 * time.Minute, before: 20 * time.Minute},
		{lease: time.Second, ttl: 30 * time.Second, after: 5 * time.Second, before: 15 * time.Second},
		{lease: time.Second, ttl: time.Hour, maxElapsed: 2 * time.Second, after: time.Second / 2, before: 2 * time.Second},
		{lease: time.Second, ttl: time.Minute, maxElapsed: time.Hour, after: 20 * time.Second, before: 30 * time.Second},
	} {
		p := policy.Default.Policy()
		p.Lease, p.TTL, p.Wait = tc.lease, tc.ttl, 0
		tries, got := timeline(t, p, retry.Config{MaxElapsed: tc.maxElapsed}, never, refusal(t, p, policy.InFlight))
		assert.Greater(t, tries[len(tries)-1], tc.after)
		assert.LessOrEqual(t, tries[len(tries)-1], tc.before)
		require.ErrorIs(t, got.err, retry.ErrOutcomeUnknown)
	}
}

func TestRetryAfter(t *testing.T) {
	for value, want := range map[string]time.Duration{
		"7":                             7 * time.Second,
		"Sat, 01 Jan 2000 00:00:09 GMT": 9 * time.Second, // the fake clock starts at midnight
		"Fri, 01 Jan 1999 00:00:00 GMT": 0,
		"1.5":                           1500 * time.Millisecond,
		".25":                           250 * time.Millisecond,
		"NaN":                           0,
		"0":                             0,
		"-3":                            0,
		"soon":                          0,
	} {
		tries, _ := timeline(t, policy.Default.Policy(), retry.Config{MaxTries: 2}, never, answer(429, "", "Retry-After", value))
		assert.InDelta(t, want+100*time.Millisecond, tries[1], float64(51*time.Millisecond), value)
	}
	for _, tooLong := range []string{"3600", "1e999", "99999999999999999999999", "Fri, 31 Dec 9999 23:59:59 GMT"} {
		tries, got := timeline(t, policy.Default.Policy(), retry.Config{}, time.Second, answer(429, "", "Retry-After", tooLong))
		assert.Len(t, tries, 1, tooLong)
		assert.Equal(t, 429, got.status, tooLong)
	}
}

func TestContextEndsTheWait(t *testing.T) {
	p := policy.Default.Policy()
	tries, got := timeline(t, p, retry.Config{}, time.Second, answer(429, "", "Retry-After", "5"))
	assert.Len(t, tries, 1)
	require.ErrorIs(t, got.err, context.DeadlineExceeded)
	require.NotErrorIs(t, got.err, retry.ErrOutcomeUnknown)

	_, got = timeline(t, p, retry.Config{}, time.Second, refusal(t, p, policy.InFlight))
	require.ErrorIs(t, got.err, context.DeadlineExceeded)
	require.ErrorIs(t, got.err, retry.ErrOutcomeUnknown)

	tries, got = timeline(t, p, retry.Config{}, 0, created)
	assert.Empty(t, tries)
	require.ErrorIs(t, got.err, context.DeadlineExceeded)
	require.NotErrorIs(t, got.err, retry.ErrOutcomeUnknown)
}

func TestWrapRefusesBadSetUp(t *testing.T) {
	_, err := retry.Wrap(nil, fakeURL, nil, retry.Config{})
	require.ErrorContains(t, err, "Doer is nil")
	_, err = retry.Wrap(http.DefaultClient, fakeURL, nil, retry.Config{MaxElapsed: -1})
	require.ErrorContains(t, err, "negative")
	_, err = retry.Wrap(http.DefaultClient, fakeURL, []policy.Operation{{ID: "pay", Policy: new(policy.Policy)}}, retry.Config{})
	require.ErrorContains(t, err, "the policy of pay")
	for _, server := range []string{"", "localhost:8080", "127.0.0.1:8080", "api.invalid/v1"} {
		_, err = retry.Wrap(http.DefaultClient, server, nil, retry.Config{})
		require.ErrorContains(t, err, "not a URL such as", server)
	}
}
