package keys_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/internal/format/answer"
	"github.com/oapi-idempotency/oapi-idempotency/internal/format/attemptid"
	"github.com/oapi-idempotency/oapi-idempotency/internal/format/owner"
	"github.com/oapi-idempotency/oapi-idempotency/store"
)

func attemptID(key string) string { return attemptid.New(attempt(key).Key, store.Fingerprint{}) }

func TestShow(t *testing.T) {
	s := newSite(t).fill()
	want := "redis key:  shop:" + record("done") + `
state:      done (the handler finished)
attempt id: ` + attemptID("done") + `
expires:    2100-01-02T03:04:05Z
answer:     status 201, 6 bytes, request id "req_1\n"
`
	require.Equal(t, want, s.says("show", "done"))
	require.Equal(t, want, s.says("show", `"done"`))
	out, err := run(t, "show "+s.flags+" -record "+record("done"))
	require.NoError(t, err)
	require.Equal(t, want, out)

	require.Contains(t, s.says("show", "abandoned"), "operation:  pay\nstarted:    2100-01-01T03:04:05Z\nrequest id: req_abandoned\n")
	require.Contains(t, s.says("show", "never-used"), "state:      free")
}

func TestScriptsCanCountOnTheJSON(t *testing.T) {
	s := newSite(t).fill()
	key := fmt.Sprintf(`"record": %q, "attemptId": %q, "expires": "2100-01-02T03:04:05Z"`, record("abandoned"), attemptID("abandoned"))
	abandoned := `{` + key + `, "state": "abandoned", "operation": "pay", "started": "2100-01-01T03:04:05Z", "requestId": "req_abandoned"}`
	resolved := `{` + key + `, "state": "done", "answer": {"status": 204, "bytes": 0, "requestId": "req_abandoned"}}`
	erased := `{` + key + `, "state": "done", "unreplayable": true}`

	listed, err := run(t, "list -json -state abandoned "+s.flags)
	require.NoError(t, err)
	require.JSONEq(t, abandoned, listed)
	require.JSONEq(t, abandoned, s.says("show", "abandoned -json"))
	require.JSONEq(t, `{"changed": true, "before": `+abandoned+`, "after": `+resolved+`}`, s.says("resolve", "abandoned -json -status 204"))
	require.JSONEq(t, `{"changed": true, "before": `+resolved+`, "after": `+erased+`}`, s.says("erase", "abandoned -json"))
	require.JSONEq(t, `{"changed": false, "before": `+erased+`, "after": `+erased+`}`, s.says("erase", "abandoned -json"))
}

func TestAListHasOneRowForAKeyWhateverItsRequestID(t *testing.T) {
	s := newSite(t)
	out, err := run(t, "list "+s.flags)
	require.NoError(t, err)
	require.Equal(t, "No keys.\n", out)

	s.put("a\n\x1b[2J", store.Abandoned)
	out, err = run(t, "list "+s.flags)
	require.NoError(t, err)
	require.Equal(t, "RECORD                  STATE       STARTED               EXPIRES               OPERATION                 REQUEST ID\n"+
		record("a\n\x1b[2J")+`  abandoned   2100-01-01T03:04:05Z  2100-01-02T03:04:05Z  pay                       "req_a\n\x1b[2J"`+"\n", out)
}

func TestOnlyForceChangesARunningOrAFinishedKey(t *testing.T) {
	for verb, after := range map[string]store.State{"release": store.Free, "resolve -status 204": store.Done} {
		s := newSite(t).fill()
		for _, key := range []string{"running", "done"} {
			before := s.held(key)
			out, err := s.on(verb, key)
			require.ErrorContains(t, err, "-force")
			require.Contains(t, out, "state:      "+key)
			require.Equal(t, before, s.held(key))

			s.says(verb, key, "-force")
			require.Equal(t, after, s.held(key).State)
			require.NotEqual(t, before.Owner, s.held(key).Owner)
		}
	}
}

func TestAChangeThatHasNoObjectSaysSo(t *testing.T) {
	s := newSite(t).fill()
	require.Contains(t, s.says("release", "never-used"), "Nothing to release")
	require.Contains(t, s.says("erase", "abandoned"), "Nothing to erase")
	_, err := s.on("resolve", "never-used -status 204 -force")
	require.ErrorContains(t, err, "no request to answer")
	_, err = s.on("erase", "running -force")
	require.ErrorContains(t, err, "has yet to store its answer")
}

func TestResolveStoresTheAnswerAsItWasGiven(t *testing.T) {
	s := newSite(t)
	for key, c := range map[string]struct{ file, header, body, contentType string }{
		"json":   {"{\"id\": \"é\"}\r\n", "Location: /a:b", "{\"id\": \"é\"}\r\n", "application/json"},
		"marked": {"\uFEFF{}", "location:/a:b", "{}", "application/json"},
		"other":  {"\uFEFFa,\xff", "content-type: text/csv", "\uFEFFa,\xff", "text/csv"},
	} {
		s.put(key, store.Abandoned)
		require.Contains(t, s.says("resolve", key, "-status", "201", "-body", s.file(c.file), "-H", c.header), "Resolved: a retry will get status 201")
		want := answer.Answer{Status: 201, RequestID: "req_" + key, Body: []byte(c.body), Header: []answer.Field{{Name: "Content-Type", Values: []string{c.contentType}}}}
		if key != "other" {
			want.Header = append(want.Header, answer.Field{Name: "Location", Values: []string{"/a:b"}})
		}
		require.Equal(t, want.Encode(), s.held(key).Answer)
	}
}

func TestABadAnswerLeavesTheKeyAlone(t *testing.T) {
	s := newSite(t).fill()
	for want, flags := range map[string][]string{
		"is not JSON":    {"-body", s.file("{id: 1}")},
		"it is empty":    {"-body", s.file("")},
		"no such file":   {"-body", s.file("") + "x"},
		"is a directory": {"-body", t.TempDir()},
		"larger than":    {"-body", s.file(strings.Repeat(" ", 16<<20+1))},
		"never replayed": {"-H", "Set-Cookie: a=b"},
	} {
		_, err := s.on("resolve -status 201", "abandoned", flags...)
		require.ErrorContains(t, err, want)
		require.Equal(t, store.Abandoned, s.held("abandoned").State)
	}
}

func TestARecordThatCannotBeReadIsListedAndLeftAlone(t *testing.T) {
	s := newSite(t).fill()
	options, err := redis.ParseURL(strings.Fields(s.flags)[1])
	require.NoError(t, err)
	client := redis.NewClient(options)
	defer client.Close()
	require.NoError(t, client.Set(t.Context(), "shop:"+record("done"), "junk", 0).Err())

	require.Equal(t, map[string]string{record("done"): "unreadable", record("abandoned"): "abandoned"}, s.list("-state", "abandoned"))
	_, err = s.on("release", "done -force")
	require.ErrorIs(t, err, store.ErrUnreadable)
	require.ErrorContains(t, err, "delete shop:"+record("done"))
}

func TestEveryKindOfKeyCanBeNamed(t *testing.T) {
	s := newSite(t)
	for flags, key := range map[string]store.Key{
		"-scope a -key /shop -key 17":           store.NewKey([]string{"a"}, `["/shop","17"]`),
		"-scope a -path /hooks/a%20b?x -key k":  store.NewKey([]string{"a", "", "/hooks/a b"}, "k"),
		`-service shop -function ship -key "k"`: store.NewKey([]string{"", "shop", "ship"}, `"k"`),
	} {
		out, err := run(t, "show "+s.flags+" "+flags)
		require.NoError(t, err)
		require.Contains(t, out, key.String(), flags)
	}
}

func TestAnOperatorWhoForgetsTheStepsIsStopped(t *testing.T) {
	s := newSite(t).fill()
	a := attempt("stepped")
	a.Owner, a.Lease = owner.New(true), 0
	require.NoError(t, s.records.Renew(t.Context(), a))
	require.Contains(t, s.says("show", "stepped"), "steps:      not looked at")
	require.Contains(t, s.says("show", "lost"), "unless steps bind it")
	for _, verb := range []string{"release -force", "resolve -status 204", "erase"} {
		_, err := s.on(verb, "stepped")
		require.ErrorContains(t, err, "-steps names their database")
	}
	require.Equal(t, store.Abandoned, s.held("stepped").State)
	missing := s.file("") + ".db"
	for where, want := range map[string]string{
		"oracle://a:secret@b": "say postgres://", "mysql://a:secret@b/c": "not a DSN", "postgres://a:secret@b:c": "not a URL", "sqlite:" + missing: "unable to open",
	} {
		_, err := s.on("release", "abandoned", "-steps", where)
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "secret")
	}
	require.NoFileExists(t, missing)
	require.Equal(t, store.Abandoned, s.held("abandoned").State)
}

func TestMistakesAreNamed(t *testing.T) {
	for line, want := range map[string]string{
		"":                                                 "say list, show",
		"drop":                                             "say list, show",
		"show -scope a -key k":                             "-redis is missing",
		"show -redis x -key k":                             "-scope is missing",
		"show -redis x -scope a":                           "-key is missing",
		"show -redis x -scope a b -key k":                  `"b" belongs to no flag`,
		"show -redis x -record abc":                        "not the hash of a record",
		"show -redis x -record abc -key k":                 "not both",
		"list -redis ftp://x":                              "invalid URL scheme",
		"list -redis ://:secret@x":                         "-redis: not a URL",
		"list -redis 127.0.0.1:1":                          "like redis://",
		"list -redis localhost:1":                          "like redis://",
		"list -postgres postgres://a:secret@x:y/":          "-postgres: not a URL",
		"list -postgres= -redis x":                         "-postgres is empty",
		"list -postgres x -redis x":                        "neither -redis nor -prefix",
		"list -redis x -table t":                           "-table goes with -postgres",
		"list -redis x -state lost":                        "say running, abandoned, finished or done",
		"list -redis x -key k":                             "list takes no -key",
		"list -redis x -seal-mode on":                      "say sealed-only",
		"release -redis x -status 201":                     "release takes no -status",
		"resolve -redis x -scope a -key k":                 "-status is missing",
		"resolve -redis x -scope a -key k -final no":       "a route's key takes an answer",
		"resolve -redis x -record r -final no -status 200": "go with none of",
		"show -redis x -function f -key k":                 "takes -service",
		"show -redis x -scope a -key k -path orders":       "is not a path",
		"resolve -redis x -H Location":                     "'NAME: VALUE'",
	} {
		_, err := run(t, line)
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "secret")
	}
	for _, line := range []string{"-h", "resolve -help"} {
		out, err := run(t, line)
		require.NoError(t, err)
		require.Contains(t, out, "keys release")
	}
}
