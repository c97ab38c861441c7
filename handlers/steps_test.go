package handlers_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/gen"
)

// keysWithSteps leaves out the row that has the API's title.
const keysWithSteps = `idempotency_steps WHERE instr(steps, '"titles"') = 0`

func TestEffectHappensOnceWhenRedisLosesItsRecords(t *testing.T) {
	eachWrite(t, func(t *testing.T, f *fixture, w write, keyed client) {
		first := keyed.post(w.path, w.body)
		balance, deliveries := f.account1.balance(), f.rows("deliveries")
		f.loseRecords()

		w.refusedAsReused(keyed.post(w.path, strings.Replace(w.body, "USD", "EUR", 1)))
		rerun := keyed.post(w.path, w.body).is(w.status)
		assert.NotEqual(t, first.requestID(), rerun.requestID(), "the handler ran again")
		assert.Equal(t, first.body, rerun.body)
		assert.Equal(t, 1, f.rows(w.table))
		assert.Equal(t, balance, f.account1.balance())
		assert.Equal(t, deliveries, f.rows("deliveries"))
		keyed.post(w.path, w.body).replays(rerun, w.marker)
	})
}

func TestOfTwoAttemptsThatOverlapOnlyTheKeysHolderCommits(t *testing.T) {
	eachContract(t, func(t *testing.T, f *fixture, w write, keyed client) {
		var second answer
		var wg sync.WaitGroup
		first := f.whileRunning(func() answer { return keyed.post(w.path, w.body) }, func() {
			f.loseRecords()
			wg.Go(func() { second = keyed.post(w.path, w.body) })
			require.Eventually(t, func() bool { return len(f.records()) > 0 }, 10*time.Second, time.Millisecond)
		})
		wg.Wait()
		first.fails(http.StatusConflict, gen.IdempotencyError, "idempotency_in_flight")
		keyed.post(w.path, w.body).replays(second.is(w.status), w.marker)
		assert.Equal(t, 1, f.rows(w.table))
	})
}

func TestHandlerWithoutAStepRunsAgainWhenRedisLosesItsRecords(t *testing.T) {
	f := start(t)
	path := f.account1.newDelivery()
	f.account1.key("k").post(path, "").is(http.StatusOK)
	f.loseRecords()
	assert.Contains(t, f.account1.key("k").post(path, "").body, `"attempts":3`)
}

func TestRerunDoesNotBringBackWhatWasDeleted(t *testing.T) {
	f := start(t)
	first := f.user1.key("k").post("/conversions", conversion)
	f.user1.do(http.MethodDelete, "/conversions/"+first.id(), "").is(http.StatusNoContent)
	f.loseRecords()
	assert.Equal(t, first.body, f.user1.key("k").post("/conversions", conversion).is(http.StatusOK).body)
	assert.Zero(t, f.rows("conversions"))
}

// age has time pass for the ledger.
func (f *fixture) age(by time.Duration) {
	f.exec(fmt.Sprintf(`UPDATE idempotency_steps SET expires = expires - %d`, by.Milliseconds()))
}

func TestStepPastItsExpiryCountsAsAbsent(t *testing.T) {
	eachContract(t, func(t *testing.T, f *fixture, w write, keyed client) {
		first := keyed.post(w.path, w.body)

		f.age(24*time.Hour - time.Minute)
		f.loseRecords()
		assert.Equal(t, first.id(), keyed.post(w.path, w.body).id(), "a minute short of a day")

		f.age(24 * time.Hour) // that retry has claimed the key for another day
		f.loseRecords()
		second := keyed.post(w.path, w.body).is(w.status)
		assert.NotEqual(t, first.id(), second.id(), "a day later")

		f.loseRecords()
		assert.Equal(t, second.id(), keyed.post(w.path, w.body).id())
	})
}

func TestEffectAndStepAreCommittedTogether(t *testing.T) {
	eachWrite(t, func(t *testing.T, f *fixture, w write, keyed client) {
		for _, write := range []string{"UPDATE OF steps ON idempotency_steps", "INSERT ON " + w.table} {
			mend := f.refuse(write)
			keyed.key(write).post(w.path, w.body).is(http.StatusInternalServerError)
			mend()
		}
		assert.Zero(t, f.rows(w.table)+f.rows(keysWithSteps)+f.rows("deliveries"))
		assert.EqualValues(t, 1_000_000, f.account1.balance())
	})
}
