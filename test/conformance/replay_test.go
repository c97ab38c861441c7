package conformance

import (
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	echo4 "github.com/labstack/echo/v4"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/internal/testkit/redistest"
	"github.com/oapi-idempotency/oapi-idempotency/policy"
)

func TestTheHandlersHeadersAreReplayedAndOuterOnesAreFresh(t *testing.T) {
	everywhere(t, func(t *rig) {
		var requests atomic.Int32
		limiter := doing(func(c *call) error {
			n, h := strconv.Itoa(int(requests.Add(1))), c.w.Header()
			h.Set("Ratelimit-Used", n)
			h.Set("Cache-Control", "no-store")
			h.Set("X-Frame-Options", "DENY")
			h.Add("Server-Timing", "outer"+n)
			return nil
		})
		s := setup{outer: use(requestID, limiter), handler: func(c *call) error {
			h := c.w.Header()
			h.Set("Location", "/things/1")
			h.Set("ETag", `"v1"`)
			h.Add("Link", "</a>; rel=next")
			h.Add("Link", "</b>; rel=prev")
			h.Set("Cache-Control", "private")
			h.Del("X-Frame-Options")
			h.Add("Server-Timing", "handler")
			h.Set("Idempotent-Replay", "true")
			h.Set("Keep-Alive", "timeout=5")
			h.Set("Connection", "X-Hop")
			h.Set("X-Hop", "1")
			return created(c)
		}}.start(t)

		first, replay := s.post(), s.post()
		s.replays(first, replay)
		for _, name := range []string{"Date", "Content-Length", "Content-Type"} {
			replay.header.Del(name)
		}
		require.Equal(t, http.Header{
			"Location": {"/things/1"}, "Etag": {`"v1"`}, "Link": {"</a>; rel=next", "</b>; rel=prev"},
			"Cache-Control": {"private"}, "Server-Timing": {"outer2", "handler"},
			"Ratelimit-Used": {"2"},
			"X-Request-Id":   {first.header.Get("X-Request-Id")}, "Idempotent-Replay": {"true"},
		}, replay.header)
	})
}

func TestCookiesKeysScopesAndBodiesAreNotStored(t *testing.T) {
	anywhere(t, func(t *rig) {
		space := newSpace()
		s := setup{
			profile: policy.Stripe, // which echoes the key
			config:  config{Store: t.store(space)},
			handler: func(c *call) error {
				http.SetCookie(c.w, &http.Cookie{Name: "session", Value: "secret-cookie"})
				return c.text(http.StatusOK, "the answer")
			},
		}.start(t)
		request := []change{key("secret-key"), header("User", "secret-user"), token("secret-token"), body(`"secret-body"`)}
		first, replay := s.post(request...), s.post(request...)
		s.replays(first, replay)
		require.Equal(t, "session=secret-cookie", first.header.Get("Set-Cookie"))
		require.Empty(t, replay.header.Values("Set-Cookie"))

		client := (&redistest.Server{Addr: t.db.addr}).Client(t)
		var stored string
		for _, name := range client.Keys(t.Context(), "*"+space+"*").Val() {
			stored += name + client.Get(t.Context(), name).Val()
		}
		require.Contains(t, stored, "the answer")
		require.NotContains(t, stored, "secret")
	})
}

func decoded(t *rig, r reply) string {
	if r.header.Get("Content-Encoding") == "" {
		return r.body
	}
	unzipped, err := gzip.NewReader(strings.NewReader(r.body))
	require.NoError(t, err)
	text, err := io.ReadAll(unzipped)
	require.NoError(t, err)
	return string(text)
}

func TestCompressionIsChosenAfreshForAReplay(t *testing.T) {
	everywhere(t, func(t *rig) {
		for name, h := range map[string]handler{"whole": created, "error": declined, "streamed": flushing("a", "b")} {
			t.Run(name, func(t *rig) {
				s := setup{handler: h, outer: use(compression())}.start(t)
				zip := header("Accept-Encoding", "gzip")
				first, plain, zipped := s.post(zip), s.post(), s.post(zip)
				require.Empty(t, plain.header["Content-Encoding"])
				require.Equal(t, first.header["Content-Encoding"], zipped.header["Content-Encoding"])
				require.Equal(t, first.header["Vary"], zipped.header["Vary"])
				if name != "error" { // which some leave as it is
					require.Equal(t, []string{"gzip"}, zipped.header["Content-Encoding"])
				}
				other := key("plain at first")
				require.Equal(t, decoded(t, s.post(other)), decoded(t, s.post(other, zip)))
				require.NotEmpty(t, plain.body)
				require.Equal(t, plain.body, decoded(t, first))
				require.Equal(t, plain.body, decoded(t, zipped))
				s.ran(2)
			})
		}
	})
}

func TestEmptyAnswersAreReplayed(t *testing.T) {
	everywhere(t, func(t *rig) {
		for want, h := range map[int]handler{
			http.StatusNoContent: noContent,
			http.StatusOK:        silent,
		} {
			s := setup{handler: h}.start(t)
			first := s.post()
			s.fresh(want, first)
			s.replays(first, s.post())
			s.ran(1)
		}
	})
}

func earlyHints(c *call) error {
	w := c.w
	if own, ok := w.(*echo4.Response); ok { // which would take it for the final status
		w = own.Writer
	}
	w.WriteHeader(http.StatusEarlyHints)
	return nil
}

func TestEarlyHintsAreNotTheAnswer(t *testing.T) {
	everywhere(t, func(t *rig) {
		s := setup{handler: then(earlyHints, created)}.start(t)
		var hints []int
		listening := func(r *http.Request) {
			*r = *r.WithContext(httptrace.WithClientTrace(r.Context(), &httptrace.ClientTrace{
				Got1xxResponse: func(status int, _ textproto.MIMEHeader) error { hints = append(hints, status); return nil },
			}))
		}
		first := s.post(listening)
		s.fresh(http.StatusCreated, first)
		s.replays(first, s.post(listening))
		require.Equal(t, []int{http.StatusEarlyHints}, hints)
	})
}
