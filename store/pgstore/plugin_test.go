//go:build slow

package pgstore_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/internal/testkit/faultproxy"
	"github.com/oapi-idempotency/oapi-idempotency/internal/testkit/pgtest"
	"github.com/oapi-idempotency/oapi-idempotency/plugin/httpplugin"
	"github.com/oapi-idempotency/oapi-idempotency/policy"
	"github.com/oapi-idempotency/oapi-idempotency/store"
	"github.com/oapi-idempotency/oapi-idempotency/store/pgstore"
)

// A service is a protected operation, whose answer says how often it has run.
type service struct {
	*testing.T
	runs  atomic.Int32
	lease time.Duration
	work  func(*http.Request)
}

// A server is one instance of a service.
type server struct {
	*testing.T
	handler http.Handler
}

func (s *service) serve(records store.Store) server {
	p, err := httpplugin.New(httpplugin.Config{Store: records, Scope: httpplugin.SingleTenant, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(s, err)
	s.Cleanup(func() { _ = p.Shutdown(context.Background()) })
	rules := policy.Profile("default").Policy()
	rules.Rerun, rules.Wait, rules.Lease = true, 0, cmp.Or(s.lease, time.Hour)
	srv := server{T: s.T}
	require.NoError(s, p.Register(func(_, _ string, h http.Handler) { srv.handler = h }, httpplugin.Routes{},
		[]policy.Operation{{ID: "pay", Method: http.MethodPost, Path: "/pay", Route: "/pay", Policy: rules}},
		[]httpplugin.Endpoint{{Method: http.MethodPost, Path: "/pay", Handler: func(w http.ResponseWriter, r *http.Request) {
			run := s.runs.Add(1)
			if s.work != nil {
				s.work(r)
			}
			fmt.Fprint(w, "run ", run)
		}}}))
	return srv
}

func (s server) post() *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/pay", nil)
	r.Header.Set("Idempotency-Key", "k")
	s.handler.ServeHTTP(w, r)
	return w
}

// settled retries as a client would, and returns the answer.
func (s server) settled() (body string) {
	require.Eventually(s, func() bool {
		w := s.post()
		body = w.Body.String()
		return w.Code == http.StatusOK
	}, patience, poll)
	return body
}

// behindProxy returns a server whose way to the database can be disturbed, and one
// whose way cannot.
func (s *service) behindProxy(cfg pgstore.Config) (disturbed, direct server, _ *faultproxy.Proxy) {
	db := newDatabase(s.T)
	proxy, err := faultproxy.Start(db.Addr)
	require.NoError(s, err)
	s.Cleanup(proxy.Close)
	cfg.SweepInterval = -1
	return s.serve(open(s, db.Via(proxy.Addr).Pool(s), cfg)), s.serve(open(s, db.Pool(s), patient)), proxy
}

var outages = map[string]faultproxy.Filter{
	"down": func(context.Context, []byte) faultproxy.Fate { return faultproxy.Cut },
	"hung": func(ctx context.Context, _ []byte) faultproxy.Fate {
		select { // far longer than a call may take
		case <-ctx.Done():
		case <-time.After(3 * time.Second):
		}
		return faultproxy.Cut
	},
}

// onFirst applies f to the first statement that writes this state.
func onFirst(state string, f func() faultproxy.Fate) (_ faultproxy.Filter, applied *atomic.Bool) {
	applied = new(atomic.Bool)
	element := append([]byte{0, 0, 0, byte(len(state))}, state...)
	return func(_ context.Context, sent []byte) faultproxy.Fate {
		if bytes.Contains(sent, element) && !applied.Swap(true) {
			return f()
		}
		return faultproxy.Pass
	}, applied
}

func TestABrokenConnectionChangesNothing(t *testing.T) {
	t.Parallel()
	for _, state := range []string{"running", "done"} {
		for _, fate := range []faultproxy.Fate{faultproxy.Cut, faultproxy.LoseReply} {
			disturbed, direct, proxy := (&service{T: t}).behindProxy(patient)
			filter, applied := onFirst(state, func() faultproxy.Fate { return fate })
			proxy.Set(filter)
			require.Equal(t, "run 1", disturbed.post().Body.String())
			require.True(t, applied.Load())
			require.Equal(t, "run 1", direct.post().Body.String())
		}
	}
}

func TestAnOutageRunsNothingAndLosesNoAnswer(t *testing.T) {
	t.Parallel()
	for name, outage := range outages {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := &service{T: t}
			disturbed, direct, proxy := s.behindProxy(pgstore.Config{Timeout: time.Second})
			proxy.Set(outage)
			require.Equal(t, http.StatusServiceUnavailable, disturbed.post().Code)
			require.Zero(t, s.runs.Load())

			proxy.Set(nil)
			s.work = func(*http.Request) { proxy.Set(outage) }
			require.Equal(t, "run 1", disturbed.settled())
			require.Equal(t, http.StatusConflict, direct.post().Code)
			proxy.Set(nil)
			require.Equal(t, "run 1", direct.settled())
		})
	}
}

func TestAClaimThatArrivesAfterItsReleaseDoesNotStrandTheKey(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	proxy, err := faultproxy.Start(db.Addr)
	require.NoError(t, err)
	defer proxy.Close()
	cfg := patient
	cfg.SweepInterval, cfg.MaxConns = -1, 1
	disturbed, direct, a := open(t, db.Via(proxy.Addr).Pool(t), cfg), open(t, db.Pool(t), cfg), attempt()

	ctx, giveUp := context.WithCancel(t.Context())
	filter, _ := onFirst("running", func() faultproxy.Fate {
		giveUp()
		assert.NoError(t, direct.Release(t.Context(), a))
		return faultproxy.Pass
	})
	proxy.Set(filter)
	_, err = disturbed.Claim(ctx, a)
	require.ErrorIs(t, err, context.Canceled)
	// On the one connection, this comes after the claim.
	require.Equal(t, store.Free, inspect(t, disturbed, a).State)
	claimed(t, direct, rival(a))
}

func TestACallToASilentDatabaseEndsAtItsTimeout(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	proxy, err := faultproxy.Start(db.Addr)
	require.NoError(t, err)
	defer proxy.Close()
	s, a := open(t, db.Via(proxy.Addr).Pool(t), pgstore.Config{Timeout: 300 * time.Millisecond}), attempt()
	proxy.Set(func(ctx context.Context, _ []byte) faultproxy.Fate {
		<-ctx.Done()
		return faultproxy.Cut
	})
	ctx := context.Background()
	calls := []func() error{
		func() error { _, err := s.Claim(ctx, a); return err },
		func() error { _, err := s.Inspect(ctx, a.Key); return err },
		func() error { return s.TakeOver(ctx, a, 1) },
		func() error { return s.Renew(ctx, a) },
		func() error { return s.Save(ctx, a, nil) },
		func() error { return s.Release(ctx, a) },
		func() (err error) {
			for _, err = range s.List(ctx) {
				break
			}
			return err
		},
	}
	together(len(calls), func(i int) {
		if err := calls[i](); assert.ErrorIs(t, err, context.DeadlineExceeded, "call %d", i) {
			assert.NotContains(t, err.Error(), "pooler")
		}
	})
}

func TestHandlersThatHoldTheWholePoolKeepTheirLeasesAndSave(t *testing.T) {
	t.Parallel()
	for name, reach := range map[string]func(*testing.T, pgtest.Database) (handlers, records *pgxpool.Pool){
		"one pool": func(t *testing.T, db pgtest.Database) (_, _ *pgxpool.Pool) {
			pool := db.Pool(t, "pool_max_conns=1")
			return pool, pool
		},
		"PgBouncer, with a name for the store": func(t *testing.T, db pgtest.Database) (_, _ *pgxpool.Pool) {
			host, port, _ := net.SplitHostPort(db.Addr)
			bouncer := pgtest.Shared(t).Bouncer(t, "default_pool_size=1",
				"[databases]", fmt.Sprintf("shop_records = host=%s port=%s dbname=%s user=postgres pool_size=4", host, port, db.Name))
			return db.Via(bouncer.Addr).Pool(t, pgtest.Unprepared), pgtest.Database{Addr: bouncer.Addr, Name: "shop_records"}.Pool(t)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := newDatabase(t)
			handlers, records := reach(t, db)
			observer := db.Pool(t)
			s := &service{T: t, lease: time.Second, work: func(*http.Request) {
				hold(t, handlers, "SELECT") // until the test ends
				first := count(t, observer, "SELECT xmin::text::bigint FROM idempotency_records WHERE key <> ''")
				require.Eventually(t, func() bool {
					return count(t, observer, "SELECT xmin::text::bigint FROM idempotency_records WHERE key <> ''") != first
				}, patience, poll, "the lease is renewed")
			}}
			srv := s.serve(open(t, records, patient))
			require.Equal(t, "run 1", srv.post().Body.String())
			require.Equal(t, 1, count(t, observer, "SELECT count(*) FROM idempotency_records WHERE state = 'done'"))
			require.Equal(t, "run 1", srv.post().Body.String())
		})
	}
}

func TestATimeoutBehindAPoolerNamesItsLikelyCause(t *testing.T) {
	t.Parallel()
	pool := newDatabase(t).Via(pgtest.Shared(t).Bouncer(t, "default_pool_size=1").Addr).Pool(t, pgtest.Unprepared)
	s := open(t, pool, patient)
	a := claimed(t, s, attempt())
	release := hold(t, pool, "SELECT")
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	err := s.Renew(ctx, a)
	release()
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.ErrorContains(t, err, "a database name of its own")
}
