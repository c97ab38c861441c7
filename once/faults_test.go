//go:build slow

package once_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/internal/testkit/faultproxy"
	"github.com/oapi-idempotency/oapi-idempotency/internal/testkit/mysqltest"
	"github.com/oapi-idempotency/oapi-idempotency/internal/testkit/pgtest"
)

var setups = map[string]setup{
	"Redis,In,keeps 5xx":   {redis: true, joins: true, keeps5xx: true},
	"pgstore,Do,keeps 5xx": {keeps5xx: true},
	"MariaDB,Do":           {redis: true, mariaDB: true},
	"MariaDB,In,keeps 5xx": {redis: true, mariaDB: true, joins: true, keeps5xx: true},
}

// paidByTheFirst is the answer if the first attempt's payment stands.
var paidByTheFirst = answer{status: http.StatusCreated, body: "1"}

func TestFaults(t *testing.T) {
	t.Parallel()
	faults := map[string]func(*testing.T, *fleet){
		"killed before the commit":          killedInsideTheStep,
		"killed in a slow commit":           killedInASlowCommit,
		"the commit's reply is lost":        commitMeets(faultproxy.LoseReply),
		"the commit is lost":                commitMeets(faultproxy.Cut),
		"stopped before the step":           stoppedAt(beforeStep),
		"stopped inside the step":           stoppedAt(insideStep),
		"stopped with its commit under way": stoppedWithItsCommitUnderWay,
		"records lost in a slow commit":     recordsLostInASlowCommit,
		"records lost after the answer":     recordsLostAfterTheAnswer,
	}
	for name, s := range setups {
		for fault, test := range faults {
			if s.mariaDB && strings.Contains(fault, "slow commit") { // nothing of a user's can make one slow there
				continue
			}
			t.Run(name+"/"+fault, func(t *testing.T) {
				t.Parallel()
				test(t, s.start(t))
			})
		}
	}
}

func killedInsideTheStep(t *testing.T, f *fleet) {
	answered := f.begin(insideStep)
	f.first.Kill()
	assert.Zero(t, (<-answered).status)
	f.agrees(f.retry(), http.StatusCreated)
}

// The wallet is about to be empty, so a rerun that did not wait would refuse.
func killedInASlowCommit(t *testing.T, f *fleet) {
	_, finish := f.slowCommit()
	f.first.Kill()
	final := f.retryMeanwhile(finish)
	assert.Equal(t, paidByTheFirst, final)
	f.agrees(final, http.StatusCreated)
}

// afterARollback is how a payment may end if its first attempt was rolled back.
func (f *fleet) afterARollback() []int {
	if f.cfg.Keeps5xx {
		return []int{http.StatusCreated, http.StatusInternalServerError}
	}
	return []int{http.StatusCreated}
}

func commitMeets(fate faultproxy.Fate) func(*testing.T, *fleet) {
	return func(t *testing.T, f *fleet) {
		onCommit(t, f.proxy, always(fate))
		first := f.post(f.first)
		if fate == faultproxy.Cut {
			assert.NotEqual(t, http.StatusCreated, first.status)
			f.agrees(f.retry(), f.afterARollback()...)
			return
		}
		assert.True(t, first == paidByTheFirst || f.cfg.Joins && first.passing, first)
		f.agrees(f.retry(), http.StatusCreated)
	}
}

// refusedMeanwhile stops the first shop until the second has refused the payment.
// Then the reason goes away, so that only the step is in the first one's way.
func (f *fleet) refusedMeanwhile(answered <-chan answer, resume func()) {
	f.stop()
	f.exec(`INSERT INTO frozen VALUES (1)`)
	refusal := f.retry()
	f.exec(`DELETE FROM frozen`)
	resume()
	f.wake()
	late := <-answered
	assert.True(f.t, late.is("in_flight") || late.passing, late)
	f.agrees(refusal, http.StatusPaymentRequired)
}

func stoppedAt(p point) func(*testing.T, *fleet) {
	return func(_ *testing.T, f *fleet) { f.refusedMeanwhile(f.begin(p), f.resume) }
}

// The store has told the attempt that the key is its own, and it will not ask again.
func stoppedWithItsCommitUnderWay(t *testing.T, f *fleet) {
	sent := make(chan struct{})
	arrive, letArrive := context.WithCancel(t.Context())
	defer letArrive()
	onCommit(t, f.proxy, func(context.Context) faultproxy.Fate {
		close(sent)
		<-arrive.Done()
		return faultproxy.Pass
	})
	answered := f.begin("")
	<-sent
	f.refusedMeanwhile(answered, letArrive)
}

func recordsLostInASlowCommit(t *testing.T, f *fleet) {
	answered, finish := f.slowCommit()
	f.stop() // or its next renewal could bind the key again
	f.loseRecords()
	final := f.retryMeanwhile(finish)
	f.wake()
	late := <-answered
	assert.True(t, late == paidByTheFirst || late.is("in_flight"), late)
	assert.Equal(t, paidByTheFirst, final)
	f.agrees(final, http.StatusCreated)
}

func recordsLostAfterTheAnswer(t *testing.T, f *fleet) {
	require.Equal(t, paidByTheFirst, f.post(f.first))
	f.loseRecords()
	f.exec(`UPDATE wallet SET balance = 100`) // so it could pay another amount
	original := f.body
	f.body = `{"amount":1}`
	other := f.retry()
	assert.True(t, other.is("key_reused"), other)
	f.body = original
	f.agrees(f.retry(), http.StatusCreated)
}

func TestDatabaseCrashes(t *testing.T) {
	t.Parallel()
	for name, s := range setups {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			start, crash := s.onItsOwnServer(t)
			t.Run("inside the step", func(t *testing.T) {
				f := start(t)
				answered := f.begin(insideStep)
				require.NoError(t, crash())
				f.resume()
				assert.NotEqual(t, http.StatusCreated, (<-answered).status)
				f.agrees(f.retry(), f.afterARollback()...)
			})
			t.Run("after the commit", func(t *testing.T) {
				f := start(t)
				f.begin(afterStep)
				f.first.Kill()
				require.NoError(t, crash())
				final := f.retry() // the second shop's pool has only dead connections
				assert.Equal(t, paidByTheFirst, final)
				f.agrees(final, http.StatusCreated)
			})
			if !s.mariaDB {
				t.Run("in a slow commit", func(t *testing.T) {
					f := start(t)
					answered, _ := f.slowCommit()
					require.NoError(t, crash())
					<-answered
					f.agrees(f.retry(), f.afterARollback()...)
				})
			}
		})
	}
}

// onItsOwnServer returns the ways to start a fleet on a new server, and to crash and restart that.
func (s setup) onItsOwnServer(t *testing.T) (start func(*testing.T) *fleet, crash func() error) {
	if s.mariaDB {
		own := &sharedMySQL{launch: mysqltest.LaunchMariaDB}
		t.Cleanup(own.close)
		return func(t *testing.T) *fleet { return s.onMariaDB(t, own.database(t)) }, func() error { return own.server.Restart() }
	}
	server := pgtest.Start(t)
	return func(t *testing.T) *fleet { return s.onPostgreSQL(t, server.Database(t)) }, func() error {
		server.Crash()
		return server.Restart()
	}
}
