package app

import (
	"reflect"
	"testing"
	"time"

	"github.com/oapi-idempotency/oapi-idempotency/policy"
	"github.com/stretchr/testify/assert"

	"app/settings"
)

func TestEverySettingArrivesAsWritten(t *testing.T) {
	const text = "\"}); panic(`x`) //\n*/ \\ {{.}} %s \x00\r\u2028\uFEFF é"
	want := policy.Policy{
		Required: true, Header: "Key'$", MinKeyLength: 30, MaxKeyLength: 40, UUID: true,
		TTL: 24*time.Hour + 30*time.Minute, Lease: 1500 * time.Microsecond, Rerun: true,
		Release: policy.Statuses{404, 3}, Ignore: []string{"/a\"`\n", "/b~1c"},
		ReplayHeader: "Again`", EchoKey: true, RequestIDHeader: "Id", OriginalIDHeader: "First-Id",
		MaxRequestBytes: 5000000000, MaxResponseBytes: 1,
		Envelope: policy.Envelope{
			ContentType: "application/json; v=\"`\"",
			Body:        `["\"}); panic(` + "`x`" + `) //\n*/ \\ {{.}} %s \u0000\r\u2028` + "\uFEFF" + ` é","$code"]`,
		},
		Errors: policy.Default.Policy().Errors,
	}
	want.Errors[policy.Reused] = policy.Error{
		Status: 418, Code: text, Message: text,
		Envelope: policy.Envelope{ContentType: "application/json", Body: `"<\"quoted\">"`},
	}
	assert.Equal(t, []policy.Operation{{ID: "all */ {{.}} $x", Method: "POST", Path: "/all", Route: "/all", Policy: &want}}, settings.Operations())

	for field, value := range reflect.ValueOf(want).Fields() {
		// RawFingerprint excludes Ignore, and the repass profile has it.
		assert.True(t, !value.IsZero() || field.Name == "RawFingerprint", "add %s to this test", field.Name)
	}
}
