package shop_test

import (
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/labstack/echo/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/internal/testkit/redistest"
	"github.com/oapi-idempotency/oapi-idempotency/plugin"
	"github.com/oapi-idempotency/oapi-idempotency/retry"
	"github.com/oapi-idempotency/oapi-idempotency/retry/internal/shop"
	"github.com/oapi-idempotency/oapi-idempotency/store/redisstore"
)

// A lossy proxy drops 30% of requests, and 30% of the answers to the rest: half
// of those before their first byte, and half within their body.
type lossy struct {
	next                      http.Handler
	lostRequests, lostAnswers atomic.Int32

	mu   sync.Mutex
	dice *rand.Rand
}

func (l *lossy) chance(p float64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.dice.Float64() < p
}

func (l *lossy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch loseRequest, loseAnswer := l.chance(0.3), l.chance(0.3); {
	case loseRequest:
		l.lostRequests.Add(1)
	case loseAnswer:
		l.lostAnswers.Add(1)
		lost := httptest.NewRecorder()
		l.next.ServeHTTP(lost, r)
		if l.chance(0.5) {
			w.Header().Set("Content-Type", lost.Header().Get("Content-Type"))
			w.WriteHeader(lost.Code)
			_, _ = io.CopyN(w, lost.Body, int64(lost.Body.Len()/2))
			_ = http.NewResponseController(w).Flush()
		}
	default:
		l.next.ServeHTTP(w, r)
		return
	}
	hangUp(w, r)
}

func TestEveryCallRunsOnceThroughALossyProxy(t *testing.T) {
	const callers, callsEach = 10, 20
	records, err := redisstore.New(t.Context(), redistest.Start(t).Client(t), redisstore.Config{})
	require.NoError(t, err)
	server := openShop(t, records, plugin.Routes{}, func(c echo.Context, _ int, r run) error {
		return c.JSONBlob(http.StatusCreated, []byte(r.body))
	})
	target, err := url.Parse(server.URL)
	require.NoError(t, err)
	network := &lossy{next: httputil.NewSingleHostReverseProxy(target), dice: rand.New(rand.NewPCG(1, 2))}
	proxy := httptest.NewServer(network)
	defer proxy.Close()

	client := shopClient(t, proxy.URL)
	var replays atomic.Int32
	var wg sync.WaitGroup
	for caller := range callers {
		wg.Go(func() {
			for i := range callsEach {
				var call retry.Call
				item := strconv.Itoa(caller*callsEach + i)
				resp, err := client.CreateOrderWithResponse(t.Context(), shop.Order{Item: item}, retry.Observe(&call))
				if assert.NoError(t, err) {
					assert.Equal(t, http.StatusCreated, resp.StatusCode())
					assert.Equal(t, `{"item":"`+item+`"}`, string(resp.Body))
				}
				if call.Replayed {
					replays.Add(1)
				}
			}
		})
	}
	wg.Wait()

	assert.Len(t, server.runs(), callers*callsEach)
	t.Logf("lost %d requests and %d answers; %d calls ended in a replay", network.lostRequests.Load(), network.lostAnswers.Load(), replays.Load())
	assert.Greater(t, min(network.lostRequests.Load(), network.lostAnswers.Load(), replays.Load()), int32(25))
}
