package verify

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// slow is long enough for duplicates and a hang-up to arrive on a busy machine.
const slow = 300 * time.Millisecond

func TestASoundServerPassesEveryCheckWithinTheStatedNumbers(t *testing.T) {
	t.Parallel()
	sound := &shop{delay: slow}
	s := serve(t, sound)
	r := verified(t, orderArgs(t, s.url, "required", "-other", bob, "-require", "all")...)

	assert.Equal(t, exitPassed, r.ExitStatus, r)
	assert.Equal(t, 14, r.Passed, r)
	assert.EqualValues(t, r.Operations[0].Sent, s.requests.Load())
	sound.mu.Lock()
	defer sound.mu.Unlock()
	assert.LessOrEqual(t, sound.effects, r.Operations[0].MaxEffects)
}

type brokenShop struct {
	shop  *shop
	fails []string // and no other check does
	says  string   // the first of them
	skip  string
}

// brokenShops makes them anew each time, as a shop keeps its records.
func brokenShops() map[string]brokenShop {
	return map[string]brokenShop{
		"no protection": {
			shop: &shop{unprotected: true}, says: "as if it ran again",
			fails: []string{"replay", "marker", "changed-body", "concurrent", "missing-key", "long-key"},
		},
		"a marker on a retry that ran again": {
			shop: &shop{runsMarkedRetries: true}, says: "marked as a replay, but its answer is another",
			fails: []string{"replay", "marker"}, skip: "concurrent",
		},
		"a marker on every answer": {shop: &shop{marksEverything: true}, fails: []string{"marker"}, says: "the first answer has"},
		"no marker":                {shop: &shop{noMarker: true}, fails: []string{"marker"}, says: "lacks Idempotent-Replay"},
		"check, then set":          {shop: &shop{checksThenSets: true, delay: slow}, fails: []string{"concurrent"}, says: "as if both ran"},
		"check, then set, with answers alike": {
			shop:  &shop{checksThenSets: true, delay: slow, answer: func(string) string { return "{}" }},
			fails: []string{"concurrent"}, says: "not marked as a replay",
		},
		"no comparison of bodies": {shop: &shop{ignoresBodies: true}, fails: []string{"changed-body"}, says: "got the answer to the original"},
		"another body is another key": {
			shop: &shop{keysOnBodyToo: true}, fails: []string{"changed-body"}, says: "got 201 under a used key",
		},
		"the body is the key": {
			shop: &shop{keysOnBodyAlone: true}, says: "a second key got a replay",
			fails: []string{"two-keys", "marker", "changed-body"},
		},
		"bodies compared as bytes":        {shop: &shop{comparesBytes: true}, fails: []string{"reordered"}, says: "makes it the same request"},
		"a shared scope":                  {shop: &shop{sharesScope: true}, fails: []string{"other-caller"}, says: "got the first one's answer"},
		"errors replayed as an empty 200": {shop: &shop{losesErrors: true}, fails: []string{"error-replay"}, says: "its retry got 200"},
		"errors that run again":           {shop: &shop{rerunsErrors: true}, fails: []string{"error-replay"}, says: "not marked as a replay"},
		"a replay without its headers": {
			shop: &shop{losesHeaders: true}, fails: []string{"replay-headers", "request-id", "errors"}, says: "another Content-Type",
		},
		"a replay that is written anew": {shop: &shop{respacesReplays: true}, fails: []string{"replay"}, says: "not byte for byte"},
		"any key or none":               {shop: &shop{takesAnyKey: true}, fails: []string{"missing-key", "long-key"}, says: "400 idempotency_key_required"},
		"another status than declared":  {shop: &shop{reusedStatus: 422}, fails: []string{"changed-body"}, says: "the spec declares 400"},
		"errors of another shape":       {shop: &shop{plainErrors: true}, fails: []string{"errors"}, says: `property "message" is missing`},
		"a key freed by hanging up": {
			shop: &shop{forgetsWhoLeft: true, delay: slow}, fails: []string{"hang-up"}, says: "ran although its client hung up",
		},
		"a handler cancelled by hanging up": {shop: &shop{failsWhoLeft: true, delay: slow}, fails: []string{"hang-up"}, says: "spoiled the key"},
		"a replay without its Location":     {shop: &shop{losesLocation: true}, fails: []string{"replay-headers"}, says: "lacks Location"},
		"one key for each body":             {shop: &shop{refusesKnownBodies: true}, fails: []string{"two-keys"}, says: "although the key is new"},
	}
}

func TestBrokenServersAreCaught(t *testing.T) {
	t.Parallel()
	for name, c := range brokenShops() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if c.shop.delay == 0 {
				c.skip += ",hang-up" // whether a quick handler can be hung up on is chance
			}
			r := verified(t, orderArgs(t, serve(t, c.shop).url, "required", "-other", bob, "-skip", c.skip)...)
			r.expect(t, failed, c.fails...)
			assert.Equal(t, len(c.fails), r.Failed, r)
			assert.Contains(t, r.check(c.fails[0]).Reason, c.says)
		})
	}
}

// Otherwise a check could stop working, and no test would show it.
func TestEachCheckHasAServerThatItAloneCatches(t *testing.T) {
	var alone []string
	for _, c := range brokenShops() {
		if len(c.fails) == 1 {
			alone = append(alone, c.fails[0])
		}
	}
	for _, c := range settingCases {
		if !c.breaksMore {
			alone = append(alone, c.check)
		}
	}
	assert.Subset(t, alone, checkNames())
}

func TestOneKeyOnTwoPaths(t *testing.T) {
	t.Parallel()
	const body = "requestBody: {content: {application/json: {example: {amount: 5}}}}"
	for name, c := range map[string]struct {
		shop          func() *shop
		shared, apart outcome // without perPath, and with it
	}{
		"compares paths":    {func() *shop { return &shop{} }, passed, failed},
		"keeps paths apart": {func() *shop { return &shop{keysPerPath: true} }, failed, passed},
		"ignores paths":     {func() *shop { return &shop{ignoresPaths: true} }, failed, failed},
	} {
		for perPath, want := range map[bool]outcome{false: c.shared, true: c.apart} {
			spec := write(t, "openapi.yaml", fmt.Sprintf(`{openapi: 3.0.3, x-idempotency: {perPath: %t}, paths: {
				/orders: {post: {operationId: order, x-idempotency: true, %s}}, /refunds: {post: {operationId: refund, x-idempotency: true, %[2]s}},
				"/carts/{id}": {post: {operationId: pay, x-idempotency: true, %[2]s, parameters: [{name: id, in: path, required: true, example: a}]}}}}`, perPath, body))
			run := func(flags ...string) report {
				return verified(t, append(flags, "-url", serve(t, c.shop()).url, only("other-path"), spec)...)
			}
			for _, flags := range [][]string{{"-operation=order", "-operation=refund"}, {"-operation=pay"}, {"-operation=pay", "-changed-param=id=b"}} {
				assert.Equal(t, want, run(flags...).check("other-path").Outcome, "%s, perPath: %t, %s", name, perPath, flags)
			}
			assert.Contains(t, run("-operation=order").check("other-path").Reason, "needs a second -operation")
		}
	}
}

func TestAnIDThatComesFromTheKeyShowsNoReplay(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		id     func(key string) string
		echoed bool
	}{
		"without dashes": {func(key string) string { return strings.ReplaceAll(key, "-", "") }, true},
		"its start":      {func(key string) string { return "ord_" + strings.ToUpper(key[:13]) }, true},
		"its hash":       {func(key string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(key))) }, false},
	} {
		answer := func(key string) string { return fmt.Sprintf(`{"id":%q}`, c.id(key+strings.Repeat(" ", 13))) }
		for _, settings := range []string{"true", "{replayHeader: false}"} {
			r := verified(t, orderArgs(t, serve(t, &shop{unprotected: true, answer: answer}).url, settings, "-skip=hang-up")...)
			r.expect(t, notShown, "replay", "replay-headers", "reordered", "concurrent")
			assert.Equal(t, exitFailed, r.ExitStatus, name)
		}
		if c.echoed { // then not even a marker is believed
			verified(t, orderArgs(t, serve(t, &shop{runsMarkedRetries: true, answer: answer}).url, "true", only("replay"))...).expect(t, notShown, "replay")
		}
	}
}

func TestOnlyAWaitThatTheSpecSaysIsAskedFor(t *testing.T) {
	t.Parallel()
	refused := created(t, `{"error":{"code":"idempotency_in_flight"}}`, time.Millisecond)
	refused.status = http.StatusConflict
	for settings, want := range map[string]outcome{"true": passed, "{wait: 30s}": failed} {
		refused.to = shopSubject(t, "x-idempotency: "+settings)
		assert.Equal(t, want, (&trial{subject: refused.to}).judgeRefused(refused, []*exchange{refused}).outcome, settings)
	}
}

func TestAnswersWithoutAnIDShowNothingOfRunningOnce(t *testing.T) {
	t.Parallel()
	for name, answer := range map[string]func(key string) string{
		"empty":        func(string) string { return "" },
		"constant":     func(string) string { return `{"ok":true}` },
		"with the key": func(key string) string { return fmt.Sprintf(`{"key":%q}`, key) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// This server runs every retry, and no answer gives that away.
			r := verified(t, orderArgs(t, serve(t, &shop{answer: answer, runsMarkedRetries: true}).url, "required",
				"-other", bob, only("replay", "two-keys", "other-caller", "hang-up", "changed-body"))...)
			r.expect(t, notShown, "replay", "two-keys", "other-caller", "hang-up")
			assert.Equal(t, exitNotShown, r.ExitStatus)
		})
	}
}

func TestATimeIsNoID(t *testing.T) {
	t.Parallel()
	for _, answer := range []func(string) string{
		func(string) string { return fmt.Sprintf(`{"at":%q}`, time.Now().Format(time.RFC3339Nano)) },
		func(string) string { return fmt.Sprintf(`{"at":%d}`, time.Now().UnixMicro()) },
	} {
		r := verified(t, orderArgs(t, serve(t, &shop{answer: answer}).url, "required", only("replay", "two-keys"))...)
		r.expect(t, notShown, "replay", "two-keys")
	}
}

func TestWhatCannotBeSeenIsNoPass(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		shop        *shop
		check, says string
		args        []string
	}{
		"a changed body that is refused for itself": {
			shop: &shop{validatesFirst: true, onlyAmount: 1999, ignoresBodies: true}, check: "changed-body", says: "needs a -changed-body",
		},
		"a changed body that is the same": {
			shop: &shop{}, check: "changed-body", says: "that differs", args: []string{"-changed-body", `{"currency":"EUR","amount":1999}`},
		},
		"a body of one member":              {shop: &shop{}, check: "reordered", says: "only one order", args: []string{"-body", `{"amount":1}`}},
		"one caller":                        {shop: &shop{sharesScope: true}, check: "other-caller", says: "with -other"},
		"two callers who get no replays":    {shop: &shop{unprotected: true}, check: "other-caller", says: noReplay, args: []string{"-other", bob}},
		"an error that binds no key":        {shop: &shop{forgetsErrors: true}, check: "error-replay", says: "left the key free"},
		"a refused body that is accepted":   {shop: &shop{}, check: "error-replay", says: "needs a -refused-body", args: []string{"-refused-body", `{"amount":1}`}},
		"no error":                          {shop: &shop{}, check: "errors", says: "sent no error"},
		"what the spec does not even claim": {shop: &shop{}, check: "numbers", says: "does not promise"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := verified(t, orderArgs(t, serve(t, c.shop).url, "required", append(c.args, only(c.check), "-require", c.check)...)...)
			r.expect(t, notShown, c.check)
			assert.Contains(t, r.check(c.check).Reason, c.says)
			assert.Equal(t, exitNotShown, r.ExitStatus)
		})
	}
}

func TestDuplicatesThatAllGetTheAnswerPassOnlyIfTheyMustHaveOverlapped(t *testing.T) {
	t.Parallel()
	burst := append(slices.Repeat([]*exchange{replayed(t, "3", time.Second)}, 3), created(t, "3", time.Second))
	assert.Equal(t, passed, opened(t, time.Millisecond, 200*time.Millisecond).judgeBurst(burst).outcome)
	assert.Equal(t, notShown, opened(t, time.Millisecond, 2*time.Millisecond).judgeBurst(burst).outcome)

	unanswered := opened(t, 100*time.Millisecond, time.Millisecond)
	*unanswered.retry = exchange{to: unanswered.subject, err: io.EOF}
	assert.Equal(t, notShown, unanswered.judgeBurst(burst).outcome, "the way there and back is no part of the handler")
}

// Far from a quick handler, the client hangs up on an answer that is on its way.
func TestHangingUpPassesOnlyIfTheHandlerMustHaveBeenRunning(t *testing.T) {
	t.Parallel()
	const roundTrip = 100 * time.Millisecond
	for handler, want := range map[time.Duration]outcome{time.Millisecond: notShown, time.Second: passed} {
		f := opened(t, roundTrip, handler).judgeHangUp(created(t, "3", roundTrip+handler), replayed(t, "3", roundTrip))
		assert.Equal(t, want, f.outcome, handler)
	}
}

// opened returns a trial whose opening went well, and took these times.
func opened(t *testing.T, roundTrip, handler time.Duration) *trial {
	t.Helper()
	first, second, retry := created(t, "1", roundTrip+handler), created(t, "2", roundTrip+handler), replayed(t, "1", roundTrip)
	return &trial{subject: first.to, first: first, second: second, retry: retry, history: []*exchange{first, second, retry}}
}

func created(t *testing.T, body string, took time.Duration) *exchange {
	return &exchange{to: shopSubject(t, "x-idempotency: true"), status: http.StatusCreated, header: http.Header{}, body: []byte(body), took: took}
}

func replayed(t *testing.T, body string, took time.Duration) *exchange {
	x := created(t, body, took)
	x.header.Set("Idempotent-Replay", "true")
	return x
}

// refusing answers with a status, and no body, the requests whose numbers it picks.
func refusing(h http.Handler, status int, picks func(n int64) bool) http.Handler {
	var seen atomic.Int64
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if picks(seen.Add(1)) {
			w.WriteHeader(status)
			return
		}
		h.ServeHTTP(w, r)
	})
}

func TestAServerErrorDoesNotShowWhatASecondRunLooksLike(t *testing.T) {
	t.Parallel()
	bare := &shop{unprotected: true, answer: func(string) string { return `{"ok":true}` }}
	s := serve(t, refusing(bare, 500, func(n int64) bool { return n == 2 }))
	verified(t, orderArgs(t, s.url, "true", only("replay", "reordered"))...).expect(t, notShown, "replay", "reordered")
}

func TestARefusalOfEveryNewOrderIsNotPutDownToTheKey(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		check, settings string
		status          int
	}{
		{"error-replay", "", 400},
		{"error-replay", "release: [400]", 400},
		{"hang-up", "errors: {inFlight: {status: 423}}", 409},
	} {
		// Only the first request and its retry are accepted.
		h := refusing(&shop{}, c.status, func(n int64) bool { return n != 1 && n != 3 })
		s := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(slow / 10)
			h.ServeHTTP(w, r)
		}))
		r := verified(t, orderArgs(t, s.url, "{envelope: {body: {message: $message}}, "+c.settings+"}", only(c.check))...)
		r.expect(t, notShown, c.check)
	}
}

func TestCallersWhoEachCountFromOneAreNotALeak(t *testing.T) {
	t.Parallel()
	shops := map[string]*shop{}
	for _, caller := range []string{alice, bob} {
		var last atomic.Int64
		shops[caller] = &shop{answer: func(string) string { return fmt.Sprintf(`{"id":%d}`, last.Add(1)) }}
	}
	s := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		shops["Authorization: "+r.Header.Get("Authorization")].ServeHTTP(w, r)
	}))
	verified(t, orderArgs(t, s.url, "true", "-other", bob, only("other-caller"))...).expect(t, notShown, "other-caller")
}

func TestAnErrorThatCannotBeReadIsNoMisfit(t *testing.T) {
	t.Parallel()
	sound := &shop{}
	s := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Idempotency-Key") != "" {
			sound.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/xml")
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, "<error/>")
	}))
	inXML := overlay(t, `x-idempotency: true, responses: {"400": {description: No., content: {application/xml: {schema: {type: object}}}}}`)
	r := verified(t, "-url", s.url, "-operation", "createOrder", "-overlay", inXML, only("missing-key", "errors"), shopSpec)
	r.expect(t, notShown, "errors")
	assert.Contains(t, r.check("errors").Reason, "application/xml")
}

func TestWithoutACodeARefusalIsTriedAgainstANewKey(t *testing.T) {
	t.Parallel()
	const uncoded = `{required: true, envelope: {contentType: application/json, body: {error: {message: $message}}}}`
	r := verified(t, orderArgs(t, serve(t, &shop{}).url, uncoded, only("changed-body"))...)
	r.expect(t, passed, "changed-body")
	r = verified(t, orderArgs(t, serve(t, &shop{validatesFirst: true, onlyAmount: 1999, ignoresBodies: true}).url, uncoded, only("changed-body"))...)
	r.expect(t, notShown, "changed-body")
}

func TestAServerThatNeitherMarksNorRefusesCanStillBeShownToRunOnce(t *testing.T) {
	t.Parallel()
	r := verified(t, orderArgs(t, serve(t, &shop{noMarker: true, waits: true, delay: 2 * slow}).url, "required",
		"-other", bob, "-skip", "marker", "-require", "all")...)
	assert.Equal(t, exitPassed, r.ExitStatus, r)
}
