package httpcheck_test

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/plugin/httpcheck"
)

const spec30 = `
openapi: 3.0.3
info: {title: Orders, version: "1"}
paths:
  /orders/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    post:
      responses:
        "200": &coded
          description: A code.
          content:
            application/json:
              schema: {type: object, required: [code], properties: {code: {type: string}}}
        "400": *coded
        "429":
          description: Too many.
          headers: {Retry-After: {required: true, schema: {type: integer}}}
        5XX: *coded
`

// A server is behind the check.
type server struct {
	*httptest.Server
	reports chan httpcheck.Mismatch
	done    chan struct{} // gets a value as each request ends
}

func start(t *testing.T, e *echo.Echo, spec string, cfg httpcheck.Config) *server {
	t.Helper()
	s := &server{reports: make(chan httpcheck.Mismatch, 8), done: make(chan struct{}, 8)}
	cfg.Report = func(m httpcheck.Mismatch) { s.reports <- m }
	e.Logger.SetOutput(io.Discard)
	h, err := httpcheck.Wrap(e, load(t, spec), cfg)
	require.NoError(t, err)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.ServeHTTP(w, r)
		s.done <- struct{}{}
	}))
	t.Cleanup(s.Close)
	return s
}

// post returns the answer's body, and what was reported of it.
func (s *server) post(t *testing.T) (body, report string) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, s.URL+"/orders/1", nil)
	require.NoError(t, err)
	resp, err := s.Client().Do(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	<-s.done
	for len(s.reports) > 0 {
		report += (<-s.reports).String() + "\n"
	}
	return string(text), report
}

func serving(h echo.HandlerFunc, m ...echo.MiddlewareFunc) *echo.Echo {
	e := echo.New()
	e.Use(m...)
	e.POST("/orders/:id", h)
	return e
}

func answer(status int, body string, headers ...string) echo.HandlerFunc {
	return func(c echo.Context) error {
		for i := 0; i < len(headers); i += 2 {
			c.Response().Header().Set(headers[i], headers[i+1])
		}
		return c.JSONBlob(status, []byte(body))
	}
}

func TestWhatIsReported(t *testing.T) {
	long := `{"code":"` + strings.Repeat("x", 1<<20) + `"}`
	for name, tc := range map[string]struct {
		handler echo.HandlerFunc
		want    string
	}{
		"a fitting error":     {answer(400, `{"code":"x"}`), ""},
		"a fitting range":     {answer(503, `{"code":"x"}`), ""},
		"a fitting header":    {answer(429, ``, "Retry-After", "1"), ""},
		"not an error":        {answer(200, `{"code":1}`), ""},
		"a wrong type":        {answer(400, `{"code":1}`), "/code: value must be a string"},
		"a wrong range":       {answer(503, `{}`), `property "code" is missing`},
		"not JSON":            {answer(400, `oops`), "failed to decode"},
		"no body":             {answer(400, ``), "failed to decode"},
		"a wrong media type":  {answer(400, `{"code":"x"}`, "Content-Type", "text/plain"), `"text/plain"`},
		"a missing header":    {answer(429, ``), `"Retry-After" missing`},
		"an undeclared error": {answer(418, `{"code":"x"}`), "declares no response"},
		"too large to check":  {answer(400, long), "larger than 1 MiB"},
		"a returned error":    {func(echo.Context) error { return errors.New("broken") }, `answered 500: response body`},
		"a recovered panic":   {func(echo.Context) error { panic("broken") }, `answered 500: response body`},
	} {
		for outer, m := range map[string][]echo.MiddlewareFunc{
			"plain": {middleware.Recover()},
			"gzip":  {middleware.Gzip(), middleware.Recover()},
		} {
			t.Run(name+", "+outer, func(t *testing.T) {
				body, report := start(t, serving(tc.handler, m...), spec30, httpcheck.Config{}).post(t)

				e, unchecked := serving(tc.handler, m...), httptest.NewRecorder()
				e.Logger.SetOutput(io.Discard)
				e.ServeHTTP(unchecked, httptest.NewRequest(http.MethodPost, "/orders/1", nil))
				assert.Equal(t, unchecked.Body.String(), body, "the answer is not changed")

				if tc.want == "" {
					assert.Empty(t, report)
					return
				}
				assert.Contains(t, report, tc.want)
				assert.Equal(t, 1, strings.Count(report, "POST /orders/{id} answered"))
			})
		}
	}
}

func TestEncodingThatCannotBeReadIsReported(t *testing.T) {
	_, report := start(t, serving(answer(400, "?", "Content-Encoding", "br")), spec30, httpcheck.Config{}).post(t)
	assert.Contains(t, report, `cannot be checked: its Content-Encoding is "br"`)
}

func TestAllowUndeclared(t *testing.T) {
	cfg := httpcheck.Config{AllowUndeclared: true}
	_, report := start(t, serving(answer(418, `{}`)), spec30, cfg).post(t)
	assert.Empty(t, report)
	_, report = start(t, serving(answer(400, `{}`)), spec30, cfg).post(t)
	assert.NotEmpty(t, report)
}

func TestOpenAPI31(t *testing.T) {
	spec31 := strings.NewReplacer("3.0.3", "3.1.0", "{code: {type: string}}", "{code: {const: known}}").Replace(spec30)
	_, report := start(t, serving(answer(400, `{"code":"known"}`)), spec31, httpcheck.Config{}).post(t)
	assert.Empty(t, report)
	_, report = start(t, serving(answer(400, `{"code":"other"}`)), spec31, httpcheck.Config{}).post(t)
	assert.Contains(t, report, "known")
	assert.Contains(t, report, "/code")
}

func TestStreamIsNotHeldBack(t *testing.T) {
	seen := make(chan struct{})
	s := start(t, serving(func(c echo.Context) error {
		c.Response().Writer.WriteHeader(http.StatusEarlyHints)
		err := c.JSONBlob(http.StatusBadRequest, []byte("{\n"))
		c.Response().Flush()
		<-seen
		_, _ = c.Response().Write([]byte(`"code":1}`))
		return err
	}), spec30, httpcheck.Config{})

	resp, err := s.Client().Post(s.URL+"/orders/1", "", nil)
	require.NoError(t, err)
	defer resp.Body.Close()
	line, err := bufio.NewReader(resp.Body).ReadString('\n')
	close(seen)
	require.NoError(t, err)
	assert.Equal(t, "{\n", line)
	assert.ErrorContains(t, (<-s.reports).Err, "must be a string")
}

func TestMismatchIsLoggedByDefault(t *testing.T) {
	var logged bytes.Buffer
	log.SetOutput(&logged)
	defer log.SetOutput(os.Stderr)
	h, err := httpcheck.Wrap(serving(answer(400, `{}`)), load(t, spec30), httpcheck.Config{})
	require.NoError(t, err)
	h.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/orders/1", nil))
	assert.Contains(t, logged.String(), "ERROR httpcheck: an error answer does not match the spec method=POST path=/orders/{id} status=400")
}
