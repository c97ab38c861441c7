package retry_test

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/policy"
	"github.com/oapi-idempotency/oapi-idempotency/retry"
)

// openStream calls a server that sends each of lines as it comes, and then breaks off.
func openStream(t *testing.T, contentType string, lines <-chan string) *http.Response {
	t.Helper()
	server := script(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", contentType)
		for http.NewResponseController(w).Flush() == nil {
			select {
			case line, more := <-lines:
				if !more {
					hangUp(w, r)
				}
				_, _ = io.WriteString(w, line)
			case <-r.Context().Done():
				return
			}
		}
	})
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	t.Cleanup(cancel)
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, server.URL+"/charges", nil)
	require.NoError(t, err)
	resp, err := wrap(t, server.Client(), server.URL, policy.Default.Policy(), quick).Do(req)
	require.NoError(t, err)
	return resp
}

func TestStreamReachesTheCallerAsItIsSent(t *testing.T) {
	for _, contentType := range []string{"text/event-stream; charset=utf-8", "application/x-ndjson", "application/stream+json"} {
		lines := make(chan string, 1)
		lines <- "data: 0\n"
		resp := openStream(t, contentType, lines)
		events := bufio.NewReader(resp.Body)
		for _, next := range []string{"data: 1\n", "data: 2\n"} {
			_, err := events.ReadString('\n')
			require.NoError(t, err)
			lines <- next // not before the last has arrived
		}
		close(lines)
		rest, err := io.ReadAll(events)
		assert.Equal(t, "data: 2\n", string(rest))
		require.ErrorIs(t, err, retry.ErrOutcomeUnknown)
		require.NoError(t, resp.Body.Close())
	}
}

func TestSilentStreamCanBeClosed(t *testing.T) {
	resp := openStream(t, "text/event-stream", nil)
	require.NoError(t, resp.Body.Close())
	_, err := resp.Body.Read(make([]byte, 1))
	require.Error(t, err)
}

func TestSlowAnswerThatBreaksOff(t *testing.T) {
	for _, tc := range []struct {
		contentType string
		lasts       time.Duration
		tries       int
	}{
		{"application/json", 20 * time.Second, 2},
		{"application/vnd.upstream+json", 20 * time.Second, 2},
		{"text/csv", 900 * time.Millisecond, 2},
		{"application/octet-stream", 900 * time.Millisecond, 2},
		{"", 900 * time.Millisecond, 2},
		{"text/plain", 2 * time.Second, 1},
		{"text/event-stream", time.Millisecond, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			slow := doerFunc(func(*http.Request) (*http.Response, error) {
				body, w := io.Pipe()
				go func() {
					_, _ = io.WriteString(w, "early, ")
					<-time.After(tc.lasts)
					_, _ = io.WriteString(w, "late")
					w.CloseWithError(io.ErrUnexpectedEOF)
				}()
				return &http.Response{StatusCode: http.StatusCreated, Header: http.Header{"Content-Type": {tc.contentType}}, ContentLength: -1, Body: body}, nil
			})
			got := post(t.Context(), t, wrap(t, slow, fakeURL, policy.Default.Policy(), quickTries(2)), fakeURL+"/charges")
			require.ErrorIs(t, got.err, retry.ErrOutcomeUnknown, tc.contentType)
			assert.Equal(t, tc.tries, got.Tries, tc.contentType)
			assert.Equal(t, tc.tries == 1, got.body == "early, late", "a stream is passed on whole")
		})
	}
}
