package conformance

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/plugin/idem"
	"github.com/oapi-idempotency/oapi-idempotency/policy"
)

func TestConcurrentDuplicatesOnTwoServersRunOnce(t *testing.T) {
	onEachDatabase(t, func(t *rig) {
		g := newGate(t)
		a, b := setup{handler: g.before(created)}.pair(t)
		var (
			replies  [40]reply
			sent     sync.WaitGroup
			answered atomic.Int32
			start    = make(chan struct{})
		)
		for i := range replies {
			sent.Go(func() {
				<-start
				replies[i] = []*server{a, b}[i%2].post()
				if answered.Add(1) == 10 { // the rest race with the answer
					g.open()
				}
			})
		}
		close(start)
		sent.Wait()

		require.EqualValues(t, 1, a.runs.Load()+b.runs.Load())
		originals := 0
		for _, r := range replies {
			if r.status != http.StatusCreated {
				a.refuses(policy.InFlight, r)
				continue
			}
			require.JSONEq(t, `{"run":1,"bytes":13}`, r.body)
			if r.header.Get("Idempotent-Replay") == "" {
				originals++
			}
		}
		require.Equal(t, 1, originals)
	})
}

func TestASlowHandlerKeepsItsKey(t *testing.T) {
	onEachDatabase(t, func(t *rig) {
		g := newGate(t)
		a, b := setup{profile: policy.Repass, adjust: shortLease, handler: g.before(created)}.pair(t)
		first := a.later()
		<-g.reached
		for range 3 {
			time.Sleep(a.policy.Lease / 2)
			b.refuses(policy.InFlight, b.post())
		}
		b.refuses(policy.Reused, b.post(body("{}")))
		g.open()
		b.replays(first(), b.post())
		b.ran(0)
	})
}

func TestAKeyIsFreeAfterItsTTLHoweverOftenItIsReplayed(t *testing.T) {
	anywhere(t, func(t *rig) {
		s := setup{adjust: func(p *policy.Policy) { p.TTL = time.Second }}.start(t)
		start := time.Now()
		s.post()
		require.Eventually(t, func() bool { return s.post().header.Get("Idempotent-Replay") == "" }, patience, 50*time.Millisecond)
		require.Greater(t, time.Since(start), 990*time.Millisecond)
		s.ran(2)
	})
}

func TestAClientThatHangsUpDoesNotCancelTheHandler(t *testing.T) {
	everywhere(t, func(t *rig) {
		g, left := newGate(t), make(chan struct{})
		notice := sync.OnceFunc(func() { close(left) })
		s := setup{
			outer: use(doing(func(c *call) error {
				context.AfterFunc(c.r.Context(), notice)
				return nil
			})),
			handler: g.before(then(func(c *call) error { return c.r.Context().Err() }, created)),
		}.start(t)
		ctx, hangUp := context.WithCancel(t.Context())
		go s.do(s.request().WithContext(ctx))
		<-g.reached
		hangUp()
		<-left
		g.open()
		retry := s.settled()
		require.Equal(t, http.StatusCreated, retry.status)
		require.Equal(t, "true", retry.header.Get("Idempotent-Replay"))
		s.ran(1)
	})
}

func TestAHandlerOverrulesTheStatus(t *testing.T) {
	everywhere(t, func(t *rig) {
		kept := setup{handler: then(calling(idem.Keep), status(http.StatusBadGateway))}.start(t)
		kept.replays(kept.post(), kept.post())

		freed := setup{handler: then(then(calling(idem.Keep), calling(idem.Release)), status(http.StatusNotFound))}.start(t)
		freed.post()
		freed.fresh(http.StatusNotFound, freed.post(body("{}")))
		freed.ran(2)
	})
}

func TestAPanicSettlesTheKeyAtOnce(t *testing.T) {
	anywhere(t, func(t *rig) {
		for name, c := range map[string]struct {
			setup
			want policy.Failure // none if the retry runs
		}{
			"by default":              {setup{handler: panics}, policy.Unknown},
			"500 frees the key":       {setup: setup{profile: policy.Repass, handler: panics}},
			"500 does not":            {setup{profile: policy.Aeses, handler: panics}, policy.Unknown},
			"500 does not, but rerun": {setup: setup{profile: policy.Aeses, handler: panics, adjust: func(p *policy.Policy) { p.Rerun = true }}},
			"released":                {setup: setup{profile: policy.Aeses, handler: then(calling(idem.Release), panics)}},
			"kept":                    {setup{handler: then(calling(idem.Keep), panics)}, policy.Unknown},
			"kept, under rerun":       {setup{profile: policy.Repass, handler: then(calling(idem.Keep), panics)}, policy.Unreplayable},
		} {
			t.Run(name, func(t *rig) {
				var stack logBuffer
				c.outer = use(recovery(&stack))
				s := c.start(t)
				s.fresh(http.StatusInternalServerError, s.post())
				stack.await(t, "panics")
				if c.want == "" {
					s.fresh(http.StatusInternalServerError, s.post())
					s.ran(2)
					return
				}
				s.refuses(c.want, s.post())
				s.refuses(policy.Reused, s.post(body("{}")))
				s.ran(1)
			})
		}
	})
}

func TestEveryTryOfARequestHasOneAttemptID(t *testing.T) {
	anywhere(t, func(t *rig) {
		attempts := make(chan idem.Attempt, 1)
		s := setup{
			profile: policy.Aeses,
			adjust:  func(p *policy.Policy) { p.Rerun = true },
			outer:   use(recovering),
			handler: func(c *call) error {
				a, _ := idem.AttemptFrom(c.ctx)
				attempts <- a
				panic("boom")
			},
		}.start(t)
		try := func(changes ...change) idem.Attempt {
			s.post(changes...)
			return <-attempts
		}
		first := try()
		require.Equal(t, "56e6bded-b77d-8f86-8240-ad3823224e65", first.ID, "attempt ids are a stored format")
		require.WithinDuration(t, time.Now().Add(24*time.Hour), first.Expires, time.Minute)
		time.Sleep(5 * time.Millisecond)
		require.Equal(t, first, try(), "a rerun keeps the key's expiry")
		require.Equal(t, first.ID, try(body(`{"b":2,"a":1}`)).ID)
		for _, other := range []change{key("other"), header("User", "other")} {
			require.NotEqual(t, first.ID, try(other).ID)
		}
	})
}

func TestARerunsServerErrorIsNotTheAnswer(t *testing.T) {
	anywhere(t, func(t *rig) {
		fails := status(http.StatusInternalServerError)
		for name, last := range map[string]handler{"a success": created, "a refusal": declined, "a failure that is kept": then(calling(idem.Keep), fails)} {
			t.Run(name, func(t *rig) {
				s := setup{profile: policy.Aeses, adjust: func(p *policy.Policy) { p.Rerun = true }, outer: use(recovering), handler: func(c *call) error {
					return []handler{panics, fails, fails, last}[c.run-1](c)
				}}.start(t)
				for range 3 {
					s.fresh(http.StatusInternalServerError, s.post())
				}
				s.refuses(policy.Reused, s.post(body("{}")))
				s.replays(s.post(), s.post())
				s.ran(4)
			})
		}
	})
}
