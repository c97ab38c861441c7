package handlers_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/gen"
)

func TestEachOperationWantsItsOwnCredential(t *testing.T) {
	f := start(t)
	spec, err := gen.GetSpec()
	require.NoError(t, err)
	checked := 0
	for path, item := range spec.Paths.Map() {
		wrong := []client{f.anybody, f.bearer(""), f.bearer("sk_test_account1"), f.anybody.with("x-api-key", "rstr_test_org1_user1")}
		switch {
		case strings.HasPrefix(path, "/v1/"):
			wrong = append(wrong, f.user1)
		case strings.HasPrefix(path, "/conversions"):
			wrong = append(wrong, f.account1, f.anybody.with("Authorization", "Basic rstr_test_org1_user1"))
		default:
			continue
		}
		for method := range item.Operations() {
			checked++
			for _, caller := range wrong {
				caller.do(method, strings.ReplaceAll(path, "{id}", "1"), "").fails(http.StatusUnauthorized, gen.AuthenticationError, "unauthorized")
			}
		}
	}
	assert.Equal(t, 14, checked)
	assert.Equal(t, "Bearer", f.anybody.get("/conversions").header.Get("WWW-Authenticate"))
	f.anybody.with("Authorization", "bearer  rstr_test_org1_user1").get("/conversions").is(http.StatusOK)
}

func TestInvalidBodyNamesItsCause(t *testing.T) {
	f := start(t)
	nested := strings.Repeat("[", 9000) + strings.Repeat("]", 9000)
	for body, cause := range map[string]string{
		``:                                 "value is required",
		`{"amount":1,`:                     "not valid JSON",
		plus(charge, `"amount":1`):         `duplicate object member name "amount"`,
		charge + charge:                    "after the end of its JSON",
		`[]`:                               "must be an object",
		`{"amount":1}`:                     `"currency" is missing`,
		`{"amount":-1,"currency":"USD"}`:   "amount: number must be at least 1",
		`{"amount":1.5,"currency":"USD"}`:  "amount: value must be an integer",
		`{"amount":"1","currency":"USD"}`:  "amount: value must be an integer",
		`{"amount":1e3,"currency":"USD"}`:  "field=amount",
		`{"amount":1e19,"currency":"USD"}`: "amount: ",
		`{"amount":1,"currency":"$"}`:      "currency: ",

		`{"currency":"USD","amount":` + nested + `}`: "amount: value must be an integer",
		strings.Repeat("[", 100_000):                 "exceeded max depth",
	} {
		key := "key for " + body[:min(len(body), 50)]
		detail := f.account1.key(key).post("/v1/charges", body).fails(http.StatusBadRequest, gen.InvalidRequestError, "invalid_request")
		assert.Contains(t, detail.Message, cause)
		assert.Less(t, len(detail.Message), 300)
	}
	form := f.account1.key("form").with("Content-Type", "application/x-www-form-urlencoded").post("/v1/charges", charge)
	assert.Contains(t, form.fails(http.StatusBadRequest, gen.InvalidRequestError, "invalid_request").Message, "Content-Type")
	assert.Zero(t, f.rows("charges"))
}

func TestLimitOfABody(t *testing.T) {
	f := start(t)
	padded := func(size int) string { return conversion + strings.Repeat(" ", size-len(conversion)) }
	f.user1.post("/conversions", padded(10<<20+1)).fails(http.StatusRequestEntityTooLarge, gen.InvalidRequestError, "request_too_large")
	keyed := f.user1.key("k")
	keyed.post("/conversions", padded(10<<20+1)).fails(http.StatusRequestEntityTooLarge, gen.IdempotencyError, "idempotency_request_too_large")
	keyed.post("/conversions", padded(10<<20)).is(http.StatusOK)

	withZeros := func(n int) string { return plus(conversion, `"more":[0%s]`, strings.Repeat(",0", n-1)) }
	f.user1.post("/conversions", withZeros(99_000)).is(http.StatusOK)
	f.user1.post("/conversions", withZeros(100_000)).fails(http.StatusRequestEntityTooLarge, gen.InvalidRequestError, "request_too_large")
}

func TestFrameworkErrorsUseTheEnvelope(t *testing.T) {
	f := start(t)
	f.anybody.get("/nowhere").fails(http.StatusNotFound, gen.InvalidRequestError, "not_found")
	f.user1.get("/conversions/1/more").fails(http.StatusNotFound, gen.InvalidRequestError, "not_found")
	f.account1.do(http.MethodPatch, "/v1/charges", "").fails(http.StatusMethodNotAllowed, gen.InvalidRequestError, "method_not_allowed")
	assert.NotContains(t, f.anybody.get("/panic").fails(http.StatusInternalServerError, gen.ApiError, "internal_error").Message, "secret")
	f.breakTable("clicks")
	assert.NotContains(t, f.anybody.post("/t/1", "").fails(http.StatusInternalServerError, gen.ApiError, "internal_error").Message, "secret")
}

func TestRequestID(t *testing.T) {
	f := start(t)
	chosen := f.anybody.with("Request-Id", "mine").with("X-Request-Id", "mine")
	aeses, repass := chosen.get("/v1/charges"), chosen.get("/conversions")
	assert.NotEqual(t, aeses.requestID(), repass.requestID())
	assert.Equal(t, new(aeses.requestID()), decode[gen.Error](aeses).Error.RequestId)
	assert.NotContains(t, repass.body, "request_id")
}
