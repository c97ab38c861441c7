package sealstore_test

import (
	"crypto/rand"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/labstack/echo/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/plugin"
	"github.com/oapi-idempotency/oapi-idempotency/policy"
	"github.com/oapi-idempotency/oapi-idempotency/store"
	"github.com/oapi-idempotency/oapi-idempotency/store/memstore"
	"github.com/oapi-idempotency/oapi-idempotency/store/sealstore"
)

// A setting is what a deploy gives a server. With no keys, it has no sealstore.
type setting struct {
	mode sealstore.Mode
	keys []string
}

func with(mode sealstore.Mode, keys ...string) setting { return setting{mode, keys} }

// A fleet is two servers on one store.
type fleet struct {
	*testing.T
	records *memstore.Store
	log     strings.Builder
	servers [2]*echo.Echo
	// answers has the first answer to each key that has not expired.
	answers map[string]string
}

func newFleet(t *testing.T, first, second setting) *fleet {
	f := &fleet{T: t, records: memstore.New(), answers: map[string]string{}}
	f.servers = [2]*echo.Echo{f.start(first), f.start(second)}
	return f
}

// start returns a server whose handler has another answer for each run.
func (f *fleet) start(s setting) *echo.Echo {
	cfg := plugin.Config{Store: f.records, Scope: plugin.SingleTenant, Logger: slog.New(slog.NewTextHandler(&f.log, nil))}
	if s.keys != nil {
		f.Setenv("IDEMPOTENCY_SEAL_KEYS", strings.Join(s.keys, ","))
		var err error
		cfg.Store, err = sealed(f.records, s.mode)
		require.NoError(f, err)
	}
	p, err := plugin.New(cfg)
	require.NoError(f, err)
	e, operations := echo.New(), []policy.Operation{{Method: http.MethodPost, Route: "/", Policy: policy.Default.Policy()}}
	require.NoError(f, p.Register(e, plugin.Routes{}, operations, func(e *echo.Echo) {
		e.POST("/", func(c echo.Context) error { return c.String(http.StatusCreated, "secret "+rand.Text()) })
	}))
	return e
}

func (f *fleet) post(server int, key string) (status int, body string) {
	r, w := httptest.NewRequest(http.MethodPost, "/", nil), httptest.NewRecorder()
	r.Header.Set("Idempotency-Key", key)
	f.servers[server].ServeHTTP(w, r)
	return w.Code, w.Body.String()
}

// traffic has each server store an answer, and then replay all that have not expired.
func (f *fleet) traffic() {
	for server := range f.servers {
		key := rand.Text()
		status, body := f.post(server, key)
		require.Equal(f, http.StatusCreated, status, body)
		f.answers[key] = body
	}
	for key, first := range f.answers {
		for server := range f.servers {
			_, body := f.post(server, key)
			require.Equal(f, first, body)
		}
	}
}

// deploy replaces the servers one at a time, with traffic to the mixed fleet.
func (f *fleet) deploy(s setting) {
	for i := range f.servers {
		f.servers[i] = f.start(s)
		f.traffic()
	}
}

// outliveTTL leaves only answers that were stored since the last deploy.
func (f *fleet) outliveTTL() {
	for e, err := range f.records.List(f.Context()) {
		require.NoError(f, err)
		require.NoError(f, f.records.Release(f.Context(), store.Attempt{Key: e.Key, Owner: e.Owner}))
	}
	clear(f.answers)
	f.traffic()
}

// readable counts the records in which the store can see the secret.
func (f *fleet) readable() (n int) {
	for key := range f.answers {
		held, err := f.records.Inspect(f.Context(), store.NewKey([]string{"single-tenant"}, key))
		require.NoError(f, err)
		require.Equal(f, store.Done, held.State)
		n += strings.Count(string(held.Answer), "secret")
	}
	return n
}

// documented runs the command of docs/stores.md that holds this word.
func documented(t testing.TB, word string, env ...string) string {
	page, err := os.ReadFile("../../docs/stores.md")
	require.NoError(t, err)
	line := regexp.MustCompile("(?m)^```sh\r?\n(.*" + word + ".*?)\r?$").FindSubmatch(page)
	require.NotNil(t, line)
	cmd := exec.Command("sh", "-c", string(line[1]))
	cmd.Env = append(os.Environ(), env...)
	out, err := cmd.Output()
	require.NoError(t, err)
	return strings.TrimSpace(string(out))
}

func TestAFleetSealsRotatesAndUnsealsWithoutAFailedReplay(t *testing.T) {
	first, second := documented(t, "urandom"), documented(t, "urandom")
	f := newFleet(t, setting{}, setting{})
	f.traffic()
	require.Equal(t, 2, f.readable())

	f.deploy(with(sealstore.WritePlain, first))
	f.deploy(with(sealstore.ReadPlain, first))
	f.outliveTTL()
	f.deploy(with(sealstore.SealedOnly, first))
	require.Zero(t, f.readable())

	f.deploy(with(sealstore.SealedOnly, first, second))
	f.deploy(with(sealstore.SealedOnly, second, first))
	f.outliveTTL()
	f.deploy(with(sealstore.SealedOnly, second))
	require.Zero(t, f.readable())

	f.deploy(with(sealstore.ReadPlain, second))
	f.deploy(with(sealstore.WritePlain, second))
	f.outliveTTL()
	f.deploy(setting{})
	require.Equal(t, len(f.answers), f.readable())
	require.NotContains(t, f.log.String(), "level=ERROR")
}

func TestASkippedStepRefusesButNeverRunsAgain(t *testing.T) {
	first, second := documented(t, "urandom"), documented(t, "urandom")
	for name, c := range map[string]struct {
		writer, reader setting
		logged         string
	}{
		"no sealstore":  {with(sealstore.SealedOnly, first), setting{}, "has format 115"},
		"a plain one":   {setting{}, with(sealstore.SealedOnly, first), "is not sealed"},
		"a missing key": {with(sealstore.SealedOnly, first), with(sealstore.ReadPlain, second), "sealed with key " + documented(t, "sha256sum", "KEY="+first)},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, c.writer, c.reader)
			_, original := f.post(0, "k")
			status, body := f.post(1, "k")
			assert.Equal(t, http.StatusServiceUnavailable, status)
			assert.Contains(t, body, "idempotency_store_unavailable")
			assert.Contains(t, f.log.String(), c.logged)
			assert.NotContains(t, f.log.String(), first)
			assert.NotContains(t, f.log.String(), second)

			_, replay := f.post(0, "k")
			assert.Equal(t, original, replay)
		})
	}
}
