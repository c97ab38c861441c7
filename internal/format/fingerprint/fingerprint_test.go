package fingerprint_test

import (
	"encoding/hex"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/internal/format/fingerprint"
	"github.com/oapi-idempotency/oapi-idempotency/policy"
	"github.com/oapi-idempotency/oapi-idempotency/store"
)

const (
	jsonType      = "application/json"
	formType      = "application/x-www-form-urlencoded"
	multipartType = "multipart/form-data; boundary=B"
)

type request struct{ method, target, contentType, body string }

func (r request) http() *http.Request {
	target, _ := url.ParseRequestURI(r.target)
	return &http.Request{Method: r.method, RequestURI: r.target, URL: target, Host: "example.com", Header: http.Header{"Content-Type": {r.contentType}}}
}

func (r request) semantic(ignore ...string) store.Fingerprint {
	return r.sum(policy.Policy{Ignore: ignore})
}

func (r request) sum(p policy.Policy) store.Fingerprint {
	return fingerprint.New(&p).Sum(r.http(), []byte(r.body))
}

func post(contentType, body string) request { return request{"POST", "/things/1", contentType, body} }
func query(q string) request                { return request{method: "POST", target: "/things/1" + q} }

func parts(namesAndValues ...string) request {
	var body strings.Builder
	for i := 0; i < len(namesAndValues); i += 2 {
		fmt.Fprintf(&body, "--B\r\nContent-Disposition: form-data; name=%q\r\n\r\n%s\r\n", namesAndValues[i], namesAndValues[i+1])
	}
	return post(multipartType, body.String()+"--B--\r\n")
}

// Users' records hold these hashes, which every release must arrive at.
func TestFingerprintsAreAStoredFormat(t *testing.T) {
	long := `"` + strings.Repeat("x", 100) + `",`
	for want, got := range map[string]store.Fingerprint{
		"d370a601fabbe886986017571a1f7adc": request{"POST", "/things/1?b=2&a=1", "", `{"a":1}`}.sum(policy.Policy{RawFingerprint: true}),
		"c245bc3d2fbf52106c3e4f10fd3cb6f5": fingerprint.New(&policy.Policy{}).Custom(query("").http(), []byte("essence")),
		"2d115b261343bb36d6022183b91079dd": post(jsonType, `{"b":2,"a":1}`).semantic(),
		"68f5f7cbbd3767f91ed1c2594d9f0e39": post(jsonType, "["+long+long+long+"null]").semantic(),
		"848c0d97267a4d3335659d1ef7bd05a4": request{"POST", "/things/1?b=2&a=1", formType, "x=a+b"}.semantic(),
		"243901612146fcf2a8d0d3d7571dcb1f": parts("f", "v").semantic(),
		"c8c67b065e87ee1cf6f0e3a1581617f9": post("text/plain", "plain").semantic(),
		"18f84ee843adfaad9175a1a4912ebd0b": post(jsonType, "[0.0,-1.50,1200,1e-99999999999999999999]").sum(byValue),
		"b82d0105e3a8116c6e6e84f26099ed39": query("").sum(policy.Policy{NoFingerprint: true}),
		"939080f025c27375ca076ec5610ec389": post(jsonType, `{"b":"\ud83d","a":1,"B":2}`).semantic(),
		"cf7e6d39756e24766771002e71f7c3fd": post(jsonType, "{}").sum(policy.Policy{CompareHeaders: []string{"Host", "Content-Type", "Absent"}}),
	} {
		require.Equal(t, want, hex.EncodeToString(got[:]))
	}
}

func TestRequestsMatchOnlyWithinTheirGroup(t *testing.T) {
	deep := func(space string) string { return strings.Repeat("["+space, 100_000) + strings.Repeat("]", 100_000) }
	groups := [][]request{
		{post(jsonType, `{"a":"é/","b":[1]}`), post("Application/Merge-Patch+JSON; charset=utf-8", "{ \"b\" : [ 1 ],\r\n\"\\u0061\":\"\\u00e9\\/\"} ")},
		{post(jsonType, "9007199254740992")}, {post(jsonType, "9007199254740993")},
		{post(jsonType, "1")}, {post(jsonType, "1.0")}, {post(jsonType, `"1"`)}, {post(jsonType, "1 1")}, {post("text/plain", "1")},
		{post(jsonType, `{"a":1,"a":2}`)}, {post(jsonType, `{"a":2,"a":1}`)}, {post(jsonType, `{"a":2}`)},
		{post(jsonType, "[1,2]")}, {post(jsonType, "[2,1]")}, {post(jsonType, "[[1],2]")}, {post(jsonType, "[[1,2]]")},
		{post(jsonType, "{}")}, {post(jsonType, "[]")}, {post(jsonType, `{"a":null}`)},
		{post(jsonType, `"\ud800"`)}, {post(jsonType, `"\ud801"`)}, {post(jsonType, "\"\xff\"")}, {post(jsonType, "\"\xfe\"")}, {post(jsonType, `"\ufffd"`)},
		{post(jsonType, `{"a":"é\ud83d","b":1}`), post(jsonType, `{"b":1, "a":"\u00e9\uD83D"}`)},
		{post(jsonType, `{"a":`)}, {post(jsonType, `{"a": `)},
		{post(jsonType, deep(""))}, {post(jsonType, deep(" "))},
		{query(""), query("?"), post(jsonType, "")},
		{query("?a=1&b=x+y"), query("?b=x%20y&a=1")}, {post(formType, "a=1&b=x+y"), post(formType, "b=x%20y&a=1")},
		{query("?a=1&a=2")}, {query("?a=2&a=1")}, {query("?a=1;b=2")}, {query("?a=1;b=3")}, {query("?a=%zz")}, {query("?a=%zy")},
		{query("/")}, {query("%2F")}, {{method: "PUT", target: "/things/1"}},
		{parts("a", "1", "b", "2"), parts("b", "2", "a", "1")}, {parts("a", "2", "b", "1")}, {parts("a", "1", "a", "2")}, {parts("a", "2", "a", "1")},
		{parts("e", "1"), post(multipartType, parts("e", "1").body+"an epilogue"),
			post("multipart/form-data; boundary=C", strings.ReplaceAll(parts("e", "1").body, "--B", "--C")+"another\r\n")},
		{post(multipartType, "one")}, {post(multipartType, "other")},
		{post(multipartType, "--B\r\nA: 1")}, {post(multipartType, "--B\r\nA: 2")},
	}
	requireGroups(t, func(r request) store.Fingerprint { return r.semantic() }, groups)
}

// requireGroups checks that two items have one fingerprint exactly if they are in one group.
func requireGroups[T any](t *testing.T, sumOf func(T) store.Fingerprint, groups [][]T) {
	t.Helper()
	seen := map[store.Fingerprint]T{}
	for _, group := range groups {
		sum := sumOf(group[0])
		other, collides := seen[sum]
		require.False(t, collides, "%.80q and %.80q", group[0], other)
		seen[sum] = group[0]
		for _, same := range group[1:] {
			require.Equal(t, sum, sumOf(same), "%.80q and %.80q", group[0], same)
		}
	}
}

func TestIgnore(t *testing.T) {
	ignore := []string{"/at", "/a~1b/0/nonce"}
	first := post(jsonType, `{"at":1,"a/b":[{"nonce":1},{"nonce":1}]}`).semantic(ignore...)
	require.Equal(t, first, post(jsonType, `{"a/b":[{"nonce":{"x":2}},{"nonce":1}]}`).semantic(ignore...))
	require.NotEqual(t, first, post(jsonType, `{"at":1,"a/b":[{"nonce":1},{"nonce":2}]}`).semantic(ignore...))
	require.Equal(t, post(formType, "at=1&n=1").semantic(ignore...), post(formType, "n=1&at=2").semantic(ignore...))
	require.Equal(t, parts("at", "1", "n", "1").semantic(ignore...), parts("n", "1", "at", "2").semantic(ignore...))
	for _, text := range []string{`\ud83d`, `\udc00\ud83d`, "\xe9"} {
		body := func(at string) request { return post(jsonType, `{"at":"`+at+`","note":"`+text+`"}`) }
		require.Equal(t, body("1").semantic(ignore...), body(text).semantic(ignore...))
	}
	require.Equal(t, post(jsonType, `{"a":{"b":1,"c":1}}`).semantic("/a", "/a/b"), post(jsonType, `{}`).semantic("/a/b", "/a"))
	require.Equal(t, post(jsonType, `[1,[2],3]`).semantic("/1"), post(jsonType, `[1,3]`).semantic())
	require.NotEqual(t, query("?at=1").semantic(ignore...), query("?at=2").semantic(ignore...))
}

func TestNamesThatAHandlerTakesForOneKeepTheirOrder(t *testing.T) {
	many := `"long":"` + strings.Repeat("x", 5000) + `",` + fill(200, `"#":0,`)
	for _, names := range [][2]string{
		{"amount", "Amount"}, {"amount", `\u0041MOUNT`}, {"sku", "ſ\u212au"}, {"é", "É"}, {"σ", "ς"}, {`\ud800`, `\ud801`}, {`\ud800`, `\ufffd`},
	} {
		a, b := `"`+names[0]+`":1`, `"`+names[1]+`":1000`
		for _, around := range []string{`{%s}`, `[{"order":{%s}}]`, `[{%[1]s},{%[1]s}]`, `{` + many + `%s}`} {
			body := func(members ...string) request {
				return post(jsonType, fmt.Sprintf(around, strings.Join(members, ",")))
			}
			one, reversed := body(a, b, `"x":0`), body(b, a, `"x":0`)
			require.NotEqual(t, one.semantic(), reversed.semantic(), names)
			require.Equal(t, one.semantic(), body(a, `"x":0`, b).semantic(), names)
			for _, r := range []request{one, reversed} {
				requireAsReleased(t, r)
				require.NotContains(t, []store.Fingerprint{one.semantic(), reversed.semantic()}, r.released(), names)
			}
		}
	}
	// A handler gets a form as a map, and names like these are not one.
	require.Equal(t, post(formType, "a=1&A=2").semantic(), post(formType, "A=2&a=1").semantic())
	require.Equal(t, post(jsonType, `{"[":1,"{":2,"é":3}`).semantic(), post(jsonType, `{"é":3,"{":2,"[":1}`).semantic())
}

func TestWithNoFingerprintOnlyTheMethodAndPathCount(t *testing.T) {
	none := policy.Policy{NoFingerprint: true, CompareHeaders: []string{"Content-Type"}}
	requireGroups(t, func(r request) store.Fingerprint { return r.sum(none) }, [][]request{
		{query(""), query("?try=2"), post(jsonType, `{"tries":[1,2]}`), post(formType, "a=1")},
		{query("/2")}, {{method: "PUT", target: "/things/1"}},
	})
	require.Equal(t, query("").sum(none), fingerprint.New(&none).Custom(query("").http(), []byte("essence")))
}
