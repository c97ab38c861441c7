package retry_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/oapi-idempotency/oapi-idempotency/policy"
	"github.com/oapi-idempotency/oapi-idempotency/retry"
)

// keyedAt returns a function that reports whether a POST to a path of server gets a key.
// It builds the request as generated code does.
func keyedAt(t *testing.T, server string) func(path string) bool {
	t.Helper()
	var keyed bool
	marked := policy.Default.Policy()
	ops := []policy.Operation{
		{Method: "POST", Path: "/", Policy: marked},
		{Method: "POST", Path: "/charges/{id}", Policy: marked},
		{Method: "POST", Path: "/charges/search"},
		{Method: "POST", Path: "/charges/{id}/refunds", Policy: marked},
		{Method: "POST", Path: "/año nuevo/", Policy: marked},
		{Method: "POST", Path: "/jobs"},
		{Method: "POST", Path: "/jobs?action=start", Policy: marked},
		{Method: "POST", Path: "/queue#purge"},
		{Method: "POST", Path: "/queue#send", Policy: marked},
		{Method: "POST", Path: "/charges/{id}/refunds?preview"},
		{Method: "PUT", Path: "/other", Policy: marked},
	}
	client, err := retry.Wrap(doerFunc(func(req *http.Request) (*http.Response, error) {
		keyed = req.Header.Get("Idempotency-Key") != ""
		return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
	}), server, ops, retry.Config{})
	require.NoError(t, err)

	base, err := url.Parse(strings.TrimSuffix(server, "/") + "/")
	require.NoError(t, err)
	return func(path string) bool {
		target, err := base.Parse("." + path)
		require.NoError(t, err)
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, target.String(), nil)
		require.NoError(t, err)
		require.NoError(t, retry.Pin(t.Context(), req))
		resp, err := client.Do(req)
		require.NoError(t, err)
		require.NoError(t, resp.Body.Close())
		return keyed
	}
}

func TestOperationIsFoundByItsPath(t *testing.T) {
	for _, base := range []string{"", "/", "/api/v1", "/api/v1/", "/charges", "/a%2Fb/é", "/a/../b"} {
		isKeyed := keyedAt(t, fakeURL+base)
		for path, want := range map[string]bool{
			"/":                              true,
			"/charges/ch_1":                  true,
			"/charges/ch_1?expand=a/b":       true,
			"/charges/ch_1/refunds":          true,
			"/año nuevo/":                    true,
			"/jobs?action=start":             true,
			"/queue#send":                    true,
			"/jobs":                          false,
			"/queue#purge":                   false,
			"/charges/ch_1/refunds?preview=": false,
			"/charges":                       false,
			"/charges/search":                false,
			"/charges/ch_1/notes":            false,
			"/other":                         false,
		} {
			assert.Equal(t, want, isKeyed(path), "%s under %q", path, base)
		}
	}
	assert.False(t, keyedAt(t, fakeURL+"/v1")("/../v2/charges/ch_1"))
}

func TestAnyParameterKeepsItsOperation(t *testing.T) {
	isKeyed := keyedAt(t, fakeURL+"/v1")
	rapid.Check(t, func(t *rapid.T) {
		id := "ch" + string(rapid.SliceOf(rapid.Byte()).Draw(t, "id"))
		assert.True(t, isKeyed("/charges/"+url.PathEscape(id)+"/refunds"))
	})
}
