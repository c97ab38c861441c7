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

// isKeyed reports whether a POST gets a key. It builds the URL as generated code does.
func isKeyed(t require.TestingT, server, path string) (keyed bool) {
	marked := policy.Default.Policy()
	ops := []policy.Operation{
		{Method: "POST", Path: "/", Policy: marked},
		{Method: "POST", Path: "/charges/{id}", Policy: marked},
		{Method: "POST", Path: "/charges/{id}:preview"},
		{Method: "POST", Path: "/charges/search"},
		{Method: "POST", Path: "/charges/{id}/refunds", Policy: marked},
		{Method: "POST", Path: "/files/{name}"},
		{Method: "POST", Path: "/files/{name}.{ext}", Policy: marked},
		{Method: "POST", Path: "/files/new", Policy: marked},
		{Method: "POST", Path: "/año nuevo/", Policy: marked},
		{Method: "POST", Path: "/jobs?action=start", Policy: marked},
		{Method: "PUT", Path: "/other", Policy: marked},
	}
	client, err := retry.Wrap(doerFunc(func(req *http.Request) (*http.Response, error) {
		keyed = req.Header.Get("Idempotency-Key") != ""
		return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
	}), server, ops, retry.Config{})
	require.NoError(t, err)

	base, err := url.Parse(strings.TrimSuffix(server, "/") + "/")
	require.NoError(t, err)
	target, err := base.Parse("." + path)
	require.NoError(t, err)
	resp, err := client.Do(&http.Request{Method: http.MethodPost, URL: target, Header: http.Header{}})
	require.NoError(t, err)
	require.NoError(t, resp.Body.Close())
	return keyed
}

func TestOperationIsFoundByItsPath(t *testing.T) {
	for _, base := range []string{"", "/", "/api/v1", "/api/v1/", "/charges", "/a%2Fb/é", "/a/../b"} {
		for path, want := range map[string]bool{
			"/":                        true,
			"/charges/ch_1":            true,
			"/charges/ch_1?expand=a/b": true,
			"/charges/ch_1/refunds":    true,
			"/files/a.txt":             true,
			"/files/new":               true,
			"/año nuevo/":              true,
			"/jobs?action=start":       true,
			"/charges":                 false,
			"/charges/search":          false,
			"/charges/ch_1:preview":    false,
			"/charges/ch_1/notes":      false,
			"/files/a":                 false,
			"/other":                   false,
		} {
			assert.Equal(t, want, isKeyed(t, fakeURL+base, path), "%s under %q", path, base)
		}
	}
	assert.False(t, isKeyed(t, fakeURL+"/v1", "/../v2/charges/ch_1"))
}

func TestAnyParameterKeepsItsOperation(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		id := "ch" + string(rapid.SliceOf(rapid.Byte()).Draw(t, "id"))
		assert.True(t, isKeyed(t, fakeURL+"/v1", "/charges/"+url.PathEscape(id)+"/refunds"))
	})
}
