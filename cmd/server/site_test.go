package main

import (
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/oapi-idempotency/oapi-idempotency/gen"
	"github.com/oapi-idempotency/oapi-idempotency/retry"
)

func twoServers(t *testing.T) (site, [2]*gen.ClientWithResponses) {
	t.Helper()
	s := newSite(t)
	return s, [2]*gen.ClientWithResponses{s.launch(t).client(t, 0), s.launch(t).client(t, 0)}
}

// A delivery's attempts count its handler's runs, as no attempt id protects it.
func TestDuplicatesOnTwoServersRunTheHandlerOnce(t *testing.T) {
	t.Parallel()
	_, clients := twoServers(t)
	id := newDelivery(t, clients[0])
	var fresh atomic.Int32
	var wg sync.WaitGroup
	for i := range 200 {
		wg.Go(func() {
			var call retry.Call
			resp, err := clients[i%2].ReplayWebhookDeliveryWithResponse(t.Context(), id, retry.Key("k"), retry.Observe(&call))
			if assert.NoError(t, err) && assert.NotNil(t, resp.JSON200) {
				assert.Equal(t, 2, resp.JSON200.Attempts)
			}
			if !call.Replayed {
				fresh.Add(1)
			}
		})
	}
	wg.Wait()
	assert.EqualValues(t, 1, fresh.Load())
	assert.Equal(t, 2, delivery(t, clients[1]).Attempts)
}

func TestTwoServersDebitOnceWhileRedisKeepsLosingItsRecords(t *testing.T) {
	t.Parallel()
	const keys, copies = 25, 4
	s, clients := twoServers(t)
	var bodies [keys][copies]string
	var wg sync.WaitGroup
	for key := range keys {
		for pair := range 2 {
			wg.Go(func() {
				for n := 2 * pair; n < 2*pair+2; n++ {
					resp, err := clients[(pair+n)%2].CreateWithdrawalWithResponse(t.Context(), withdrawal, retry.Key(strconv.Itoa(key)))
					if assert.NoError(t, err) && assert.NotNil(t, resp.JSON201) {
						bodies[key][n] = string(resp.Body)
					}
					assert.NoError(t, s.redis.FlushAll(t.Context()).Err())
				}
			})
		}
	}
	wg.Wait()
	for _, b := range bodies {
		assert.Equal(t, [copies]string{b[0], b[0], b[0], b[0]}, b)
	}
	assert.Equal(t, 1_000_000-keys*withdrawal.Amount, balance(t, clients[0]))
}
