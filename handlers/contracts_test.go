package handlers_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/gen"
)

const (
	repassMarker = "Idempotent-Replay"
	aesesMarker  = "Idempotency-Replayed"
)

// A write is a marked operation that adds a row to a table.
type write struct {
	table, path, body string
	status            int
	marker            string
}

var writes = []write{
	{"conversions", "/conversions", conversion, http.StatusOK, repassMarker},
	{"deposits", "/v1/deposits", deposit, http.StatusCreated, aesesMarker},
	{"withdrawals", "/v1/withdrawals", withdrawal, http.StatusCreated, aesesMarker},
	{"charges", "/v1/charges", charge, http.StatusCreated, aesesMarker},
}

// callers returns two callers who share nothing.
func (w write) callers(f *fixture) (one, other client) {
	if w.marker == repassMarker {
		return f.user1, f.otherOrg
	}
	return f.account1, f.account2
}

// refused checks the whole of one of the plugin's errors. Only aeses has the
// request id in it.
func (w write) refused(a answer, status int, code, message string) {
	a.t.Helper()
	detail := fmt.Sprintf(`{"type":"idempotency_error","code":%q,"message":%q}`, code, message)
	if w.marker == aesesMarker {
		detail = plus(detail, `"request_id":%q`, a.requestID())
	}
	assert.JSONEq(a.t, `{"error":`+detail+`}`, a.is(status).body)
}

func (w write) refusedAsReused(a answer) {
	a.t.Helper()
	if w.marker == aesesMarker {
		w.refused(a, http.StatusConflict, "idempotency_key_reused", "Idempotency-Key already used with a different request payload.")
	} else {
		w.refused(a, http.StatusBadRequest, "idempotency_key_reused", "This idempotency key was already used for a different request")
	}
}

// eachWrite runs a test on every write, with a new API and a caller whose key is "k".
func eachWrite(t *testing.T, test func(t *testing.T, f *fixture, w write, keyed client)) {
	t.Helper()
	each(t, writes, test)
}

// eachContract is eachWrite for what a profile decides, and no handler.
func eachContract(t *testing.T, test func(t *testing.T, f *fixture, w write, keyed client)) {
	t.Helper()
	each(t, writes[:2], test)
}

func each(t *testing.T, some []write, test func(t *testing.T, f *fixture, w write, keyed client)) {
	t.Helper()
	for _, w := range some {
		t.Run(w.table, func(t *testing.T) {
			f := start(t)
			caller, _ := w.callers(f)
			test(t, f, w, caller.key("k"))
		})
	}
}

func TestRetryGetsTheFirstAnswerAndItsRequestID(t *testing.T) {
	eachWrite(t, func(t *testing.T, f *fixture, w write, keyed client) {
		first := keyed.post(w.path, w.body).is(w.status)
		keyed.post(w.path, w.body).replays(first, w.marker)
		assert.NotContains(t, first.header, "Idempotency-Key")
		assert.NotEqual(t, first.id(), keyed.key("K").post(w.path, w.body).is(w.status).id(), "keys are compared exactly")
		assert.Equal(t, 2, f.rows(w.table))
	})
}

func TestKeyIsBoundToItsRequest(t *testing.T) {
	eachContract(t, func(t *testing.T, f *fixture, w write, keyed client) {
		first := keyed.post(w.path, w.body)
		reused := keyed.post(w.path, plus(w.body, `"note":1`))
		w.refusedAsReused(reused)
		assert.NotEqual(t, first.requestID(), reused.requestID())
		w.refusedAsReused(keyed.post(w.path+"?note=1", w.body))
		keyed.post(w.path, w.body).replays(first, w.marker)
		assert.Equal(t, 1, f.rows(w.table))
	})
}

func TestDuplicateOfARunningRequest(t *testing.T) {
	eachContract(t, func(t *testing.T, f *fixture, w write, keyed client) {
		send := func() answer { return keyed.post(w.path, w.body) }
		first := f.whileRunning(send, func() {
			duplicate := send()
			w.refused(duplicate, http.StatusConflict, "idempotency_in_flight", "A request with this idempotency key is still being processed")
			assert.NotEmpty(t, duplicate.header.Get("Retry-After"))
			w.refusedAsReused(keyed.post(w.path, plus(w.body, `"note":1`)))
		})
		send().replays(first.is(w.status), w.marker)
	})
}

func TestCallersDoNotShareKeys(t *testing.T) {
	eachWrite(t, func(t *testing.T, f *fixture, w write, keyed client) {
		f.anybody.key("k").post(w.path, w.body).is(http.StatusUnauthorized)
		assert.Empty(t, f.records(), "a stranger binds no key")

		_, other := w.callers(f)
		first, second := keyed.post(w.path, w.body), other.key("k").post(w.path, w.body).is(w.status)
		assert.NotEqual(t, first.id(), second.id())
		other.key("k").post(w.path, w.body).replays(second, w.marker)
		f.anybody.key("k").post(w.path, w.body).is(http.StatusUnauthorized)
	})
}

func TestValidationErrorIsReplayed(t *testing.T) {
	eachWrite(t, func(_ *testing.T, _ *fixture, w write, keyed client) {
		first := keyed.post(w.path, `{}`)
		first.fails(http.StatusBadRequest, gen.InvalidRequestError, "invalid_request")
		keyed.post(w.path, `{}`).replays(first, w.marker)
		w.refusedAsReused(keyed.post(w.path, w.body))
	})
}

func TestOnlyAesesLimitsAKeyTo255Characters(t *testing.T) {
	eachContract(t, func(_ *testing.T, _ *fixture, w write, keyed client) {
		keyed.key(strings.Repeat("é", 255)).post(w.path, w.body).is(w.status)
		if longer := keyed.key(strings.Repeat("e", 256)).post(w.path, w.body); w.marker == aesesMarker {
			longer.fails(http.StatusBadRequest, gen.IdempotencyError, "idempotency_key_invalid")
		} else {
			longer.is(w.status)
		}
	})
}

func TestKeyLasts24HoursWhichAReplayDoesNotExtend(t *testing.T) {
	eachContract(t, func(t *testing.T, f *fixture, w write, keyed client) {
		first := keyed.post(w.path, w.body)
		require.Len(t, f.records(), 1)
		record := f.records()[0]
		assert.InDelta(t, 24*time.Hour, f.redis.PTTL(t.Context(), record).Val(), float64(time.Minute))

		require.NoError(t, f.redis.Expire(t.Context(), record, time.Hour).Err())
		keyed.post(w.path, w.body).replays(first, w.marker)
		assert.LessOrEqual(t, f.redis.PTTL(t.Context(), record).Val(), time.Hour)
	})
}

func TestRepassKeyIsOptional(t *testing.T) {
	f := start(t)
	for _, caller := range []client{f.user1, f.user1, f.user1.key(""), f.user1.key(""), f.user1.key(`" "`)} {
		caller.post("/conversions", conversion).is(http.StatusOK)
	}
	assert.Equal(t, 5, f.rows("conversions"))
	assert.Zero(t, f.rows(keysWithSteps))
	assert.Empty(t, f.records())
}

func TestRepassScopeIsTheUser(t *testing.T) {
	f := start(t)
	first := f.user1.key("k").post("/conversions", conversion)
	assert.NotEqual(t, first.id(), f.user2.key("k").post("/conversions", conversion).is(http.StatusOK).id())
}

func TestRepassComparesBytes(t *testing.T) {
	keyed := start(t).user1.key("k")
	keyed.post("/conversions?a=1&b=2", conversion).is(http.StatusOK)
	writes[0].refusedAsReused(keyed.post("/conversions?b=2&a=1", conversion))
	writes[0].refusedAsReused(keyed.post("/conversions?a=1&b=2", conversion+"\n"))
	writes[0].refusedAsReused(keyed.post("/conversions?a=1&b=2", `{"currency":"USD","affiliateId":"aff_1","amountCents":4900}`))
}

func TestRepassServerErrorFreesTheKeyForAnyRequest(t *testing.T) {
	f := start(t)
	mend := f.breakTable("conversions")
	for _, key := range []string{"same", "other"} {
		f.user1.key(key).post("/conversions", conversion).fails(http.StatusInternalServerError, gen.ApiError, "internal_error")
	}
	mend()
	f.user1.key("same").post("/conversions", conversion).is(http.StatusOK)
	f.user1.key("other").post("/conversions", plus(conversion, `"note":1`)).is(http.StatusOK)
}

func TestRepassLeavesOtherOperationsAlone(t *testing.T) {
	f := start(t)
	path := "/conversions/" + f.user1.post("/conversions", conversion).id()
	for _, key := range []string{"k", "k", strings.Repeat("k", 300)} {
		keyed := f.user1.key(key)
		keyed.post("/t/spring", "").is(http.StatusOK)
		keyed.post("/track/click", `{"code":"spring"}`).is(http.StatusOK)
		keyed.post("/ingest/shop", `{"sourceEventId":"e1"}`).is(http.StatusOK)
		keyed.post("/api/auth/token", `{"token":"rstr_test_org1_user1"}`).is(http.StatusOK)
		keyed.get("/conversions").is(http.StatusOK)
		keyed.get(path).is(http.StatusOK)
		keyed.do(http.MethodPut, path, conversion).is(http.StatusOK)
	}
	f.user1.key("k").do(http.MethodDelete, path, "").is(http.StatusNoContent)
	f.user1.key("k").do(http.MethodDelete, path, "").is(http.StatusNotFound)
	assert.Equal(t, 6, f.rows("clicks"))
	assert.Equal(t, 3, f.rows("tokens"))
	assert.Empty(t, f.records())
}

func TestAesesKeyIsRequiredOnWritesOnly(t *testing.T) {
	f := start(t)
	for _, w := range append([]write{{path: f.account1.newDelivery(), marker: aesesMarker}}, writes[1:]...) {
		for _, caller := range []client{f.account1, f.account1.key(""), f.account1.key(`" "`)} {
			w.refused(caller.post(w.path, w.body), http.StatusBadRequest, "idempotency_key_required", "This request needs an idempotency key")
		}
	}
	for _, list := range []string{"deposits", "withdrawals", "charges", "webhook-deliveries", "balances"} {
		f.account1.get("/v1/" + list).is(http.StatusOK)
		f.account1.key("k").get("/v1/" + list).is(http.StatusOK)
	}
	assert.Len(t, f.records(), 1, "only the delivery's charge bound a key")
}

func TestAesesComparesMeaning(t *testing.T) {
	keyed := start(t).account1.key("k")
	first := keyed.post("/v1/charges?a=1&b=2", charge).is(http.StatusCreated)
	keyed.post("/v1/charges?b=2&a=1", "{ \"currency\": \"\\u0055SD\",\r\n \"amount\": 1999 }").replays(first, aesesMarker)
	writes[3].refusedAsReused(keyed.post("/v1/deposits?a=1&b=2", charge))
}

func TestAesesReplaysARefusalWhoseCauseIsGone(t *testing.T) {
	f := start(t)
	f.exec(`UPDATE balances SET amount = 0`)
	first := f.account1.key("k").post("/v1/withdrawals", withdrawal).is(http.StatusPaymentRequired)
	f.exec(`UPDATE balances SET amount = 1000`)
	f.account1.key("k").post("/v1/withdrawals", withdrawal).replays(first, aesesMarker)
	f.account1.key("new").post("/v1/withdrawals", withdrawal).is(http.StatusCreated)
}

func TestAesesReplaysAServerError(t *testing.T) {
	f := start(t)
	mend := f.breakTable("charges")
	first := f.account1.key("k").post("/v1/charges", charge).is(http.StatusInternalServerError)
	mend()
	f.account1.key("k").post("/v1/charges", charge).replays(first, aesesMarker)
	assert.Zero(t, f.rows("charges"))
}

// A shakyBinder panics the first time.
type shakyBinder struct {
	echo.DefaultBinder
	first sync.Once
}

func (b *shakyBinder) Bind(into any, c echo.Context) error {
	b.first.Do(func() { panic("a secret") })
	return b.DefaultBinder.Bind(into, c)
}

func TestPanicIsAServerErrorLikeAnyOther(t *testing.T) {
	eachContract(t, func(t *testing.T, f *fixture, w write, keyed client) {
		f.echo.Binder = &shakyBinder{}
		first := keyed.post(w.path, w.body)
		assert.NotContains(t, first.fails(http.StatusInternalServerError, gen.ApiError, "internal_error").Message, "secret")

		if retry := keyed.post(w.path, w.body); w.marker == aesesMarker {
			retry.replays(first, aesesMarker)
		} else {
			retry.is(w.status)
		}
	})
}

func TestAesesWriteWithoutABody(t *testing.T) {
	f := start(t)
	path, keyed := f.account1.newDelivery(), f.account1.key("k")
	first := keyed.post(path, "").is(http.StatusOK)
	keyed.post(path, "").replays(first, aesesMarker)
	assert.Contains(t, f.account1.get("/v1/webhook-deliveries").body, `"attempts":2`)
	writes[3].refusedAsReused(keyed.post("/v1/webhook-deliveries/whd_other/replay", ""))
}
