package handlers_test

import (
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEffectHappensOnceWhenRedisLosesItsRecords(t *testing.T) {
	eachWrite(t, func(t *testing.T, f *fixture, w write, keyed client) {
		first := keyed.post(w.path, w.body)
		balance, deliveries := f.account1.balance(), f.rows("deliveries")
		f.loseRecords()

		rerun := keyed.post(w.path, w.body).is(w.status)
		assert.NotEqual(t, first.requestID(), rerun.requestID(), "the handler ran again")
		assert.Equal(t, first.body, rerun.body)
		assert.Equal(t, 1, f.rows(w.table))
		assert.Equal(t, balance, f.account1.balance())
		assert.Equal(t, deliveries, f.rows("deliveries"))
		keyed.post(w.path, w.body).replays(rerun, w.marker)
	})
}

func TestEffectHappensOnceWhenTwoAttemptsOverlap(t *testing.T) {
	eachWrite(t, func(t *testing.T, f *fixture, w write, keyed client) {
		var second answer
		var wg sync.WaitGroup
		first := f.whileRunning(func() answer { return keyed.post(w.path, w.body) }, func() {
			f.loseRecords()
			wg.Go(func() { second = keyed.post(w.path, w.body) })
			require.Eventually(t, func() bool { return len(f.records()) > 0 }, 10*time.Second, time.Millisecond)
		})
		wg.Wait()
		assert.Equal(t, first.is(w.status).body, second.is(w.status).body)
		assert.Equal(t, 1, f.rows(w.table))
	})
}

func TestHandlerWithoutTheAttemptIDRunsAgainWhenRedisLosesItsRecords(t *testing.T) {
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

func TestAttemptPastItsExpiryCountsAsAbsent(t *testing.T) {
	eachWrite(t, func(t *testing.T, f *fixture, w write, keyed client) {
		first := keyed.post(w.path, w.body)
		keyed.key("to be swept").post(w.path, w.body).is(w.status)

		f.exec(`UPDATE attempts SET expires = expires - (24 * 60 - 1) * 60000`)
		f.loseRecords()
		assert.Equal(t, first.id(), keyed.post(w.path, w.body).id(), "a minute short of a day")

		f.exec(`UPDATE attempts SET expires = expires - 60000`)
		f.loseRecords()
		second := keyed.post(w.path, w.body).is(w.status)
		assert.NotEqual(t, first.id(), second.id(), "a day later")
		assert.Equal(t, 1, f.rows("attempts"))

		f.loseRecords()
		assert.Equal(t, second.id(), keyed.post(w.path, w.body).id())
	})
}

func TestEffectAndAttemptAreCommittedTogether(t *testing.T) {
	eachWrite(t, func(t *testing.T, f *fixture, w write, keyed client) {
		for _, table := range []string{"attempts", w.table} {
			mend := f.breakTable(table)
			keyed.key(table).post(w.path, w.body).is(http.StatusInternalServerError)
			mend()
		}
		assert.Zero(t, f.rows(w.table)+f.rows("attempts")+f.rows("deliveries"))
		assert.EqualValues(t, 1_000_000, f.account1.balance())
	})
}
