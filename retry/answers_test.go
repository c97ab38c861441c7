package retry_test

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/policy"
	"github.com/oapi-idempotency/oapi-idempotency/retry"
)

var created = answer(http.StatusCreated, "done")

func TestWhichStatusesAreRetried(t *testing.T) {
	for tries, statuses := range map[int][]int{
		1: {200, 202, 400, 401, 402, 403, 404, 409, 413, 422},
		2: {408, 425, 429, 500, 501, 502, 503, 504},
	} {
		for _, status := range statuses {
			got := script(t, answer(status, "first"), created).charge(t, policy.Default.Policy(), quick)
			require.NoError(t, got.err, status)
			assert.Equal(t, tries, got.Tries, status)
			assert.Equal(t, map[int]string{1: "first", 2: "done"}[tries], got.body, status)
			assert.False(t, got.Replayed)
		}
	}
}

func TestProfiles(t *testing.T) {
	for _, profile := range policy.Profiles() {
		p := profile.Policy()
		p.ReplayCurrentState = false // or each wait would take a second
		t.Run(string(profile), func(t *testing.T) {
			t.Parallel()
			got := script(t, refusal(t, p, policy.InFlight), refusal(t, p, policy.Unavailable), created).charge(t, p, quick)
			assert.Equal(t, 3, got.Tries, "waits through inFlight and unavailable")
			assert.Equal(t, "done", got.body)

			got = script(t, answer(500, "", cmp.Or(p.ReplayHeader, "None"), "true")).charge(t, p, quickTries(2))
			require.ErrorIs(t, got.err, retry.ErrOutcomeUnknown, "a stored 5xx may have come after the effect")
			assert.Equal(t, p.ReplayHeader != "", got.Replayed && got.Tries == 1)

			got = script(t, answer(409, `{"code":"sold_out"}`, "Retry-After", "0"), created).charge(t, p, quick)
			assert.Equal(t, 409, got.status, "a business conflict is final, even with Retry-After")

			for _, f := range []policy.Failure{policy.Missing, policy.Invalid, policy.Reused, policy.TooLarge} {
				got = script(t, refusal(t, p, f), created).charge(t, p, quick)
				assert.Equal(t, p.Answer(f).Status, got.status, f)
			}
			for _, f := range []policy.Failure{policy.Unknown, policy.Unreplayable} {
				got = script(t, refusal(t, p, f), created).charge(t, p, quick)
				require.ErrorIs(t, got.err, retry.ErrOutcomeUnknown, f)
				assert.Equal(t, 1, got.Tries, f)
			}
		})
	}
}

func TestCodeIsReadFromItsPlaceInTheEnvelope(t *testing.T) {
	p := policy.Default.Policy()
	p.Envelope.Body = `{"errors":[{"id":"$code","detail":"$message"}]}`
	for body, tries := range map[string]int{
		`{"errors":[{"id":"idempotency_in_flight","detail":"in other words"}],"more":1}`: 2,
		`{"errors":[{"id":"sold_out","detail":"idempotency_in_flight"}]}`:                1,
		`{"errors":[{"id":{"idempotency_in_flight":[]}}]}`:                               1,
		`{"errors":[]}`:         1,
		`idempotency_in_flight`: 1,
	} {
		assert.Equal(t, tries, script(t, answer(409, body), created).charge(t, p, quick).Tries, body)
	}
}

func TestEnvelopeWithoutCode(t *testing.T) {
	p := policy.Default.Policy()
	p.Envelope.Body = `{"status":"$status","message":"$message","kind":"conflict"}`

	got := script(t, answer(409, "busy", "Retry-After", "0"), created).charge(t, p, quick)
	assert.Equal(t, "done", got.body)
	got = script(t, answer(409, `{"message":"sold out","kind":"conflict"}`), created).charge(t, p, quick)
	assert.Equal(t, 409, got.status)
	got = script(t, refusal(t, p, policy.Unknown), created).charge(t, p, quick)
	require.ErrorIs(t, got.err, retry.ErrOutcomeUnknown)
}

func TestUnknownIsFinalUnderAnyStatus(t *testing.T) {
	p := policy.Default.Policy()
	p.Errors[policy.Unknown] = policy.Error{Status: 500, Code: "lost"}
	got := script(t, refusal(t, p, policy.Unknown)).charge(t, p, quick)
	require.ErrorIs(t, got.err, retry.ErrOutcomeUnknown)
	assert.Equal(t, 2, got.Tries)
}

func TestUnavailableUnderAFinalStatusLeavesTheDoubt(t *testing.T) {
	p := policy.Default.Policy()
	p.Errors[policy.Unavailable] = policy.Error{Status: 424, Code: "no_store"}
	assert.Equal(t, 424, script(t, refusal(t, p, policy.Unavailable), created).charge(t, p, quick).status)
	got := script(t, hangUp, refusal(t, p, policy.Unavailable)).charge(t, p, quick)
	require.ErrorIs(t, got.err, retry.ErrOutcomeUnknown)
}

func TestWhenTriesRunOut(t *testing.T) {
	const unknown = 0
	p := policy.Default.Policy()
	status := func(code int) http.HandlerFunc { return answer(code, fmt.Sprint("body of ", code)) }
	for name, tc := range map[string]struct {
		first, second http.HandlerFunc
		want          int
	}{
		"refused twice":                  {status(425), status(429), 429},
		"unavailable, then refused":      {refusal(t, p, policy.Unavailable), status(429), 429},
		"gateway's 503, then refused":    {status(503), status(429), unknown},
		"gateway's 503 twice":            {status(503), status(503), unknown},
		"gateway's 408, then denied":     {status(408), status(401), unknown},
		"gateway's 524, then failed":     {status(524), status(500), unknown},
		"failed twice":                   {status(500), status(500), unknown},
		"refused, then denied":           {status(429), status(401), 401},
		"unanswered, then declined":      {hangUp, status(402), unknown},
		"unanswered, then a replay":      {hangUp, answer(402, "body of 402", p.ReplayHeader, "true"), 402},
		"unanswered twice":               {hangUp, hangUp, unknown},
		"unanswered, then refused":       {hangUp, status(429), unknown},
		"unanswered, then unavailable":   {hangUp, refusal(t, p, policy.Unavailable), unknown},
		"unanswered, then token expired": {hangUp, status(401), unknown},
		"unanswered, then forbidden":     {hangUp, status(403), unknown},
		"refused, then unanswered":       {status(429), hangUp, unknown},
		"broke off, then refused":        {breakOff(10), status(429), unknown},
		"gateway gave up, then refused":  {status(504), status(503), unknown},
		"failed, then refused":           {status(500), status(429), unknown},
		"still running":                  {status(429), refusal(t, p, policy.InFlight), unknown},
	} {
		t.Run(name, func(t *testing.T) {
			server := script(t, tc.first, tc.second)
			got := server.charge(t, p, quickTries(2))
			assert.Equal(t, retry.Call{Key: server.keys()[0], Tries: 2, Replayed: tc.want == 402}, got.Call)
			if tc.want != unknown {
				require.NoError(t, got.err)
				assert.Equal(t, fmt.Sprint("body of ", tc.want), got.body)
				return
			}
			require.ErrorIs(t, got.err, retry.ErrOutcomeUnknown)
			var failure *retry.Error
			require.ErrorAs(t, got.err, &failure)
			assert.Equal(t, got.Call, failure.Call)
			assert.ErrorContains(t, got.err, fmt.Sprintf("createCharge (key %q, tries: 2)", got.Key))
		})
	}
}

func TestAnswerTooLongToReplay(t *testing.T) {
	p := policy.Default.Policy()
	assert.Equal(t, "done", script(t, breakOff(10), created).charge(t, p, quick).body, "a short one is fetched again")
	long := strings.Repeat("x", int(p.MaxResponseBytes)+4096)

	got := script(t, answer(200, long)).charge(t, p, quick)
	require.NoError(t, got.err)
	assert.Len(t, got.body, len(long))

	got = script(t, breakOff(len(long)), created).charge(t, p, quick)
	require.ErrorIs(t, got.err, retry.ErrOutcomeUnknown)
}

func TestServerThatIsNotOurs(t *testing.T) {
	server := script(t,
		hangUp,
		answer(502, "<html>Bad gateway</html>", "Content-Type", "text/html"),
		answer(409, `{"trace":7,"error":{"message":"Hold on.","code":"idempotency_in_flight"}}`),
		answer(201, "done", "idempotent-replay", "True"))
	got := server.charge(t, policy.Default.Policy(), quick, retry.Key("k"))
	assert.Equal(t, outcome{Call: retry.Call{Key: "k", Tries: 4, Replayed: true}, status: 201, body: "done"}, got)
	assert.Equal(t, []string{"k", "k", "k", "k"}, server.keys())
}

// An enum of codes can leave the plugin's errors with those of the handler's.
func TestErrorsThatShareTheirCode(t *testing.T) {
	const internal, conflict = `{"code":"INTERNAL","message":"Mail is down"}`, `{"code":"CONFLICT","message":"Sold out"}`
	shared := func(envelope string) *policy.Policy {
		p := policy.Default.Policy()
		p.Envelope.Body = envelope
		for f, code := range map[policy.Failure]string{
			policy.Unavailable: "INTERNAL", policy.InFlight: "BUSY", policy.Unknown: "CONFLICT", policy.Unreplayable: "CONFLICT",
		} {
			e := p.Errors[f]
			e.Code = code
			p.Errors[f] = e
		}
		return p
	}
	call := func(p *policy.Policy, answers ...http.HandlerFunc) outcome {
		return script(t, answers...).charge(t, p, quickTries(3))
	}

	p := shared(`{"code":"$code","message":"$message"}`)
	require.ErrorIs(t, call(p, answer(503, internal)).err, retry.ErrOutcomeUnknown)
	require.ErrorIs(t, call(p, answer(503, internal), refusal(t, p, policy.Unavailable)).err, retry.ErrOutcomeUnknown)
	assert.Equal(t, 503, call(p, refusal(t, p, policy.Unavailable)).status, "its message tells")
	assert.Equal(t, conflict, call(p, answer(409, conflict)).body)
	require.ErrorContains(t, call(p, refusal(t, p, policy.Unknown)).err, "cannot show the outcome")

	p = shared(`{"code":"$code"}`)
	require.ErrorIs(t, call(p, refusal(t, p, policy.Unavailable)).err, retry.ErrOutcomeUnknown)
	require.ErrorIs(t, call(p, refusal(t, p, policy.Unknown)).err, retry.ErrOutcomeUnknown)
	assert.Equal(t, conflict, call(p, answer(409, conflict), answer(409, conflict, p.ReplayHeader, "true")).body, "only the handler's is replayed")
}
