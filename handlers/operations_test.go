package handlers_test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/gen"
)

// plus returns a JSON object with more members.
func plus(object, format string, args ...any) string {
	return strings.TrimSuffix(object, "}") + "," + fmt.Sprintf(format, args...) + "}"
}

func TestLifeOfAConversion(t *testing.T) {
	f := start(t)
	created := f.user1.post("/conversions", conversion).is(http.StatusOK)
	assert.Regexp(t, "^conv"+ulid, created.id())
	assert.JSONEq(t, plus(conversion, `"id":%q,"status":"pending"`, created.id()), created.body)

	path := "/conversions/" + created.id()
	for _, method := range []string{http.MethodGet, http.MethodPut, http.MethodDelete} {
		f.otherOrg.do(method, path, `{"amountCents":1}`).fails(http.StatusNotFound, gen.InvalidRequestError, "not_found")
	}
	assert.Equal(t, created.body, f.user2.get(path).is(http.StatusOK).body, "an organisation shares its conversions")

	updated := f.user1.do(http.MethodPut, path, `{"status":"approved","amountCents":5000}`).is(http.StatusOK)
	assert.Equal(t, gen.Conversion{Id: created.id(), AffiliateId: "aff_1", AmountCents: 5000, Currency: "USD", Status: gen.Approved},
		decode[gen.Conversion](updated))
	assert.Equal(t, updated.body, f.user1.get(path).body)

	f.user1.do(http.MethodDelete, path, "").is(http.StatusNoContent)
	f.user1.get(path).is(http.StatusNotFound)
	assert.JSONEq(t, `{"data":[]}`, f.user1.get("/conversions").body)
}

func TestSourceEventGivesTheExistingConversion(t *testing.T) {
	f := start(t)
	first := f.user1.key("a").post("/conversions", plus(conversion, `"sourceEventId":"e1"`)).is(http.StatusOK)
	again := f.user2.key("b").post("/conversions", `{"affiliateId":"x","amountCents":1,"currency":"EUR","sourceEventId":"e1"}`)
	assert.Equal(t, first.body, again.is(http.StatusOK).body)
	assert.NotEqual(t, first.id(), f.user1.post("/conversions", plus(conversion, `"sourceEventId":"e2"`)).id())
	assert.NotEqual(t, first.id(), f.otherOrg.post("/conversions", plus(conversion, `"sourceEventId":"e1"`)).id())
}

func TestClicks(t *testing.T) {
	f := start(t)
	for path, body := range map[string]string{"/t/spring": "", "/track/click": `{"code":"spring"}`} {
		click := f.anybody.post(path, body).is(http.StatusOK)
		assert.Regexp(t, "^clk"+ulid, click.id())
		assert.Equal(t, "spring", decode[gen.Click](click).Code)
	}
	assert.Equal(t, 2, f.rows("clicks"))
}

func TestIngestionDropsRepeats(t *testing.T) {
	f := start(t)
	first := f.anybody.post("/ingest/shop", `{"sourceEventId":"e1"}`).is(http.StatusOK)
	assert.Regexp(t, "^evt"+ulid, first.id())
	assert.Equal(t, first.body, f.anybody.post("/ingest/shop", `{"sourceEventId":"e1","more":1}`).is(http.StatusOK).body)
	assert.NotEqual(t, first.id(), f.anybody.post("/ingest/shop", `{"sourceEventId":"e2"}`).id())
	assert.NotEqual(t, first.id(), f.anybody.post("/ingest/other", `{"sourceEventId":"e1"}`).id())
	assert.Equal(t, 3, f.rows("events"))
}

func TestTokenStandsForItsUserUntilItExpires(t *testing.T) {
	f := start(t)
	trade := func(token string) answer {
		return f.anybody.post("/api/auth/token", fmt.Sprintf(`{"token":%q}`, token))
	}
	token := decode[gen.Token](trade("rstr_test_org1_user1").is(http.StatusOK))
	assert.Equal(t, 3600, token.ExpiresIn)
	trade(token.AccessToken).fails(http.StatusUnauthorized, gen.AuthenticationError, "unauthorized")

	first := f.user1.key("k").post("/conversions", conversion)
	f.bearer(token.AccessToken).key("k").post("/conversions", conversion).replays(first, repassMarker)

	f.exec(`UPDATE tokens SET expires = expires - 3600000`)
	f.bearer(token.AccessToken).key("k").post("/conversions", conversion).is(http.StatusUnauthorized)
	trade("rstr_test_org1_user1").is(http.StatusOK)
	assert.Equal(t, 1, f.rows("tokens"), "the expired one is swept")
}

func TestDeposit(t *testing.T) {
	f := start(t)
	first := f.account1.key("a").post("/v1/deposits", deposit).is(http.StatusCreated)
	address := decode[gen.Deposit](first).Address
	assert.Regexp(t, "^dep"+ulid, first.id())
	assert.JSONEq(t, plus(deposit, `"id":%q,"address":%q`, first.id(), address), first.body)
	assert.NotEqual(t, address, decode[gen.Deposit](f.account1.key("b").post("/v1/deposits", deposit)).Address)
}

func TestWithdrawalDebitsTheBalance(t *testing.T) {
	f := start(t)
	assert.JSONEq(t, `{"data":[{"asset":"USDT","amount":1000000}]}`, f.account1.get("/v1/balances").body)
	first := f.account1.key("a").post("/v1/withdrawals", withdrawal).is(http.StatusCreated)
	assert.Regexp(t, "^wd"+ulid, first.id())
	assert.EqualValues(t, 999_700, f.account1.balance())

	for _, body := range []string{`{"asset":"USDT","amount":999701,"address":"T1"}`, `{"asset":"BTC","amount":1,"address":"T1"}`} {
		f.account1.key(body).post("/v1/withdrawals", body).fails(http.StatusPaymentRequired, gen.PaymentError, "insufficient_funds")
	}
	f.account1.key("rest").post("/v1/withdrawals", `{"asset":"USDT","amount":999700,"address":"T1"}`).is(http.StatusCreated)
	assert.Zero(t, f.account1.balance())
	assert.EqualValues(t, 1_000_000, f.account2.balance())
	assert.Len(t, f.account1.list("/v1/withdrawals"), 2)
}

func TestConcurrentWithdrawalsNeverOverdraw(t *testing.T) {
	f := start(t)
	var wg sync.WaitGroup
	for i := range 20 {
		wg.Go(func() {
			got := f.account1.key(strconv.Itoa(i)).post("/v1/withdrawals", `{"asset":"USDT","amount":300000,"address":"T1"}`)
			assert.Contains(t, []int{http.StatusCreated, http.StatusPaymentRequired}, got.status)
		})
	}
	wg.Wait()
	assert.Len(t, f.account1.list("/v1/withdrawals"), 3)
	assert.EqualValues(t, 100_000, f.account1.balance())
}

func TestChargeRecordsADeliveryThatCanBeReplayed(t *testing.T) {
	f := start(t)
	created := f.account1.key("a").post("/v1/charges", charge).is(http.StatusCreated)
	assert.Regexp(t, "^ch"+ulid, created.id())
	recorded := decode[struct{ Data []gen.WebhookDelivery }](f.account1.get("/v1/webhook-deliveries")).Data
	require.Len(t, recorded, 1)
	assert.Regexp(t, "^whd"+ulid, recorded[0].Id)
	assert.Equal(t, gen.WebhookDelivery{Id: recorded[0].Id, ChargeId: created.id(), Attempts: 1}, recorded[0])

	path := "/v1/webhook-deliveries/" + recorded[0].Id + "/replay"
	f.account2.key("b").post(path, "").fails(http.StatusNotFound, gen.InvalidRequestError, "not_found")
	assert.Equal(t, 2, decode[gen.WebhookDelivery](f.account1.key("b").post(path, "").is(http.StatusOK)).Attempts)
	assert.Equal(t, 3, decode[gen.WebhookDelivery](f.account1.key("c").post(path, "").is(http.StatusOK)).Attempts)
	assert.Empty(t, f.account2.list("/v1/webhook-deliveries"))
}

func TestListsArePagedNewestFirst(t *testing.T) {
	for _, w := range writes {
		t.Run(w.table, func(t *testing.T) {
			f := start(t)
			owner, stranger := w.callers(f)
			var want, got []string
			for i := range 4 {
				want = append([]string{strings.TrimSpace(owner.key(strconv.Itoa(i)).post(w.path, w.body).body)}, want...)
			}
			assert.Empty(t, stranger.list(w.path))

			first := decode[page](owner.get(w.path + "?limit=2"))
			owner.key("between pages").post(w.path, w.body).is(w.status)
			last := decode[page](owner.get(w.path + "?limit=2&cursor=" + first.NextCursor))
			for _, item := range append(first.Data, last.Data...) {
				got = append(got, string(item))
			}
			assert.Equal(t, want, got)
			assert.Empty(t, last.NextCursor)
		})
	}
}

func TestLimitOfAPage(t *testing.T) {
	f := start(t)
	f.exec(`WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 1001)
		INSERT INTO charges (id, account, amount, currency) SELECT 'ch_' || i, 'account1', i, 'USD' FROM n`)
	assert.Len(t, f.account1.list("/v1/charges"), 100)
	assert.Len(t, f.account1.list("/v1/charges?limit=1000"), 1000)
	for _, query := range []string{"limit=1001", "limit=0", "limit=many", "cursor=nonsense"} {
		f.account1.get("/v1/charges?"+query).fails(http.StatusBadRequest, gen.InvalidRequestError, "invalid_request")
	}
}

func TestTextStaysText(t *testing.T) {
	f := start(t)
	const text = `x'); DROP TABLE conversions; -- "é" <b>`
	created := f.user1.post("/conversions", fmt.Sprintf(`{"affiliateId":%q,"amountCents":9007199254740991,"currency":"usd"}`, text))
	got := decode[gen.Conversion](f.user1.get("/conversions/" + created.is(http.StatusOK).id()))
	assert.Equal(t, text, got.AffiliateId)
	assert.EqualValues(t, 9007199254740991, got.AmountCents)
}
