package redisstore_test

import (
	"bytes"
	"context"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/internal/testkit/faultproxy"
	"github.com/oapi-idempotency/oapi-idempotency/internal/testkit/redistest"
	"github.com/oapi-idempotency/oapi-idempotency/store"
	"github.com/oapi-idempotency/oapi-idempotency/store/redisstore"
	"github.com/oapi-idempotency/oapi-idempotency/store/storetest"
)

func TestStore(t *testing.T) {
	storetest.Run(t, open(t, redistest.Start(t).Client(t), redisstore.Config{}))
}

func TestStoreOnRESP2(t *testing.T) {
	storetest.Run(t, open(t, closing(t, redis.NewClient(&redis.Options{Addr: redistest.Start(t).Addr, Protocol: 2})), redisstore.Config{}))
}

func TestRoundTrips(t *testing.T) {
	s, proxy, _ := proxied(t, redisstore.Config{})
	var trips atomic.Int32
	proxy.Set(func(_ context.Context, sent []byte) faultproxy.Fate {
		if !bytes.Contains(sent, []byte("info")) && !bytes.Contains(sent, []byte("logbook")) { // which are of a look
			trips.Add(1)
		}
		return faultproxy.Pass
	})
	a := finish(t, s)
	require.EqualValues(t, 2, trips.Swap(0), "a first request")
	require.True(t, replayed(t, s, a))
	require.EqualValues(t, 1, trips.Load(), "a replay")
}

func TestConcurrentCallsShareRoundTripsButNotErrors(t *testing.T) {
	s, proxy, direct := proxied(t, patient)
	var largest atomic.Int32
	proxy.Set(func(_ context.Context, sent []byte) faultproxy.Fate {
		if n := int32(bytes.Count(sent, []byte("idem:"))); n > largest.Load() {
			largest.Store(n)
		}
		return faultproxy.Pass
	})
	bad := newAttempt()
	require.NoError(t, direct.LPush(t.Context(), "idem:"+bad.Key.String(), "not a record").Err())
	var calls sync.WaitGroup
	for range 100 {
		calls.Go(func() { assert.True(t, replayed(t, s, finish(t, s))) })
		calls.Go(func() {
			_, err := s.Claim(t.Context(), bad)
			assert.ErrorIs(t, err, store.ErrUnreadable)
			assert.ErrorIs(t, s.Save(t.Context(), bad, nil), store.ErrUnreadable)
		})
	}
	calls.Wait()
	require.Greater(t, largest.Load(), int32(1))
}

func TestAStalledCallHoldsUpNoOther(t *testing.T) {
	s, proxy, _ := proxied(t, redisstore.Config{Timeout: time.Minute})
	stalled, reached := newAttempt(), make(chan struct{})
	proxy.Set(func(ctx context.Context, sent []byte) faultproxy.Fate {
		if bytes.Contains(sent, []byte(stalled.Key.String())) {
			proxy.Set(nil)
			close(reached)
			<-ctx.Done()
		}
		return faultproxy.Pass
	})
	ctx, giveUp := context.WithCancel(t.Context())
	result := make(chan error)
	go func() {
		_, err := s.Claim(ctx, stalled)
		result <- err
	}()
	<-reached
	require.True(t, replayed(t, s, finish(t, s)))
	giveUp()
	require.ErrorIs(t, <-result, context.Canceled)
}

func TestCallsAreBoundedWhateverTheClientsOptions(t *testing.T) {
	for name, options := range map[string]*redis.Options{
		"no timeouts":             {ReadTimeout: -1, WriteTimeout: -1, MaxRetries: 100},
		"deadlines":               {ReadTimeout: -1, WriteTimeout: -1, MaxRetries: 100, ContextTimeoutEnabled: true},
		"deadlines, no retries":   {ReadTimeout: -1, WriteTimeout: -1, MaxRetries: -1, ContextTimeoutEnabled: true},
		"deadlines, never passed": {ReadTimeout: -2, WriteTimeout: -2, ContextTimeoutEnabled: true},
	} {
		t.Run(name, func(t *testing.T) {
			proxy := proxyFor(t, redistest.Start(t).Addr)
			options.Addr = proxy.Addr
			s := open(t, closing(t, redis.NewClient(options)), redisstore.Config{Timeout: 50 * time.Millisecond})
			proxy.Set(func(ctx context.Context, _ []byte) faultproxy.Fate {
				<-ctx.Done()
				return faultproxy.Cut
			})
			ctx, a := context.WithoutCancel(t.Context()), newAttempt()
			_, claimErr := s.Claim(ctx, a)
			for _, err := range []error{claimErr, s.TakeOver(ctx, a, 1), s.Renew(ctx, a), s.Save(ctx, a, nil), s.Release(ctx, a)} {
				require.ErrorContains(t, err, "no answer from Redis within 50ms")
			}
		})
	}
}

func TestCallsAreBoundedWhileADialerHangs(t *testing.T) {
	server, hung := redistest.StartReal(t), new(sync.RWMutex)
	s := open(t, closing(t, redis.NewClient(&redis.Options{Dialer: func(context.Context, string, string) (net.Conn, error) {
		hung.RLock()
		defer hung.RUnlock()
		return net.Dial("tcp", server.Addr)
	}})), redisstore.Config{Timeout: 50 * time.Millisecond})
	hung.Lock()
	defer hung.Unlock()
	server.Kill()
	require.ErrorContains(t, s.Renew(context.WithoutCancel(t.Context()), newAttempt()), "no answer from Redis within 50ms")
}

func TestPrefixesKeepStoresApart(t *testing.T) {
	client := redistest.Start(t).Client(t)
	a := finish(t, open(t, client, redisstore.Config{Prefix: "shop:"}))
	require.ElementsMatch(t, []string{"shop:" + a.Key.String(), "shop::logbook{0}"}, client.Keys(t.Context(), "*").Val())
	require.False(t, replayed(t, open(t, client, redisstore.Config{}), a))
}

func TestAFlushedScriptCache(t *testing.T) {
	client := redistest.Start(t).Client(t)
	s := open(t, client, redisstore.Config{})
	require.NoError(t, client.ScriptFlush(t.Context()).Err())
	storetest.Run(t, s)
}

func TestARenewalRestoresALostRecord(t *testing.T) {
	client := redistest.Start(t).Client(t)
	s, a := open(t, client, redisstore.Config{}), newAttempt()
	require.NoError(t, s.Renew(t.Context(), a))
	held, err := s.Inspect(t.Context(), a.Key)
	require.NoError(t, err)
	require.Equal(t, store.Running, held.State)
}

func TestNewChecksThatRedisKeepsItsRecords(t *testing.T) {
	limit, stock := []string{"--maxmemory", "100mb"}, []string{"--appendonly", "no"}
	for name, c := range map[string]struct {
		args             []string
		cfg              redisstore.Config
		refusal, warning string
	}{
		"noeviction":        {args: limit},
		"no limit":          {args: []string{"--maxmemory-policy", "allkeys-lru"}},
		"volatile":          {args: append(limit, "--maxmemory-policy", "volatile-ttl"), refusal: "volatile-ttl"},
		"CONFIG hidden":     {args: append(limit, "--maxmemory-policy", "allkeys-lru", "--rename-command", "CONFIG", ""), refusal: "allkeys-lru"},
		"allowed":           {args: append(limit, "--maxmemory-policy", "allkeys-lru"), cfg: redisstore.Config{AllowEviction: true}, warning: "may evict"},
		"a stock server":    {args: stock, refusal: "--appendonly yes, or accept the risk with redisstore.Config{AllowLoss: true}"},
		"another allowance": {args: stock, cfg: redisstore.Config{AllowEviction: true, WaitReplicas: 1}, refusal: "AllowLoss"},
		"loss allowed":      {args: stock, cfg: redisstore.Config{AllowLoss: true}},
		"and nothing else":  {args: append(limit, "--maxmemory-policy", "allkeys-lru"), cfg: redisstore.Config{AllowLoss: true}, refusal: "AllowEviction"},
		"INFO hidden too":   {args: []string{"--rename-command", "CONFIG", "", "--rename-command", "INFO", ""}, warning: "make sure"},
	} {
		t.Run(name, func(t *testing.T) {
			var log strings.Builder
			c.cfg.Logger = slog.New(slog.NewTextHandler(&log, nil))
			s, err := redisstore.New(t.Context(), redistest.StartReal(t, c.args...).Client(t), c.cfg)
			if c.refusal != "" {
				require.ErrorContains(t, err, c.refusal)
				return
			}
			require.NoError(t, err)
			require.Contains(t, log.String(), c.warning)
			require.Equal(t, c.warning == "", log.Len() == 0)
			finish(t, s)
		})
	}
}

func TestNewRefusesWhatCannotWork(t *testing.T) {
	proxy := proxyFor(t, redistest.Start(t).Addr)
	proxy.Set(func(context.Context, []byte) faultproxy.Fate { return faultproxy.Cut })
	for want, client := range map[string]redis.UniversalClient{
		"client is nil":               nil,
		"redis.Ring":                  closing(t, redis.NewRing(&redis.RingOptions{})),
		"loading the store's scripts": closing(t, redis.NewClient(&redis.Options{Addr: proxy.Addr})),
	} {
		_, err := redisstore.New(t.Context(), client, redisstore.Config{})
		require.ErrorContains(t, err, want)
	}
}

func TestNewEndsWithItsContextOnASilentCluster(t *testing.T) {
	proxy := proxyFor(t, redistest.Start(t).Addr)
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	proxy.Set(func(open context.Context, _ []byte) faultproxy.Fate {
		giveUp()
		<-open.Done()
		return faultproxy.Cut
	})
	_, err := redisstore.New(ctx, closing(t, redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{proxy.Addr}, ReadTimeout: -1})), patient)
	require.ErrorIs(t, err, context.Canceled)
}

func TestRegistry(t *testing.T) {
	client := redistest.Start(t).Client(t)
	storetest.RunRegistry(t, func(t *testing.T) store.Registry {
		return open(t, client, redisstore.Config{Prefix: t.Name(), Timeout: time.Minute})
	})
}

func TestStoreOnMiniredis(t *testing.T) {
	s := open(t, redistest.StartMini(t).Client(t), patient)
	storetest.Run(t, s)
	require.NoError(t, s.Enrol(t.Context(), "Payments", nil))
	require.ErrorAs(t, s.Enrol(t.Context(), "Orders", nil), new(*store.OtherAPIError))
}

func TestAnAnswerLivesUntilItsOwnExpiry(t *testing.T) {
	client := redistest.Start(t).Client(t)
	s := open(t, client, patient)
	for name, c := range map[string]struct{ claimed, lease, saved time.Duration }{
		"that of its claim":       {time.Hour, time.Minute, time.Hour},
		"sooner than its claim's": {5 * time.Hour, time.Minute, time.Hour},
		"later than its claim's":  {time.Hour, time.Minute, 5 * time.Hour},
		"within the lease":        {time.Hour, 5 * time.Hour, time.Hour},
	} {
		a, now := newAttempt(), time.Now()
		a.Expires, a.Lease = now.Add(c.claimed), c.lease
		_, err := s.Claim(t.Context(), a)
		require.NoError(t, err)
		a.Expires = now.Add(c.saved)
		require.NoError(t, s.Save(t.Context(), a, nil))
		a.Owner, a.Expires = a.Owner+1, now.Add(9*time.Hour)
		require.ErrorIs(t, s.Save(t.Context(), a, nil), store.ErrLost)
		require.InDelta(t, c.saved, client.PTTL(t.Context(), "idem:"+a.Key.String()).Val(), float64(time.Minute), name)
	}
}

func TestAnEmptyStringIsNoFreeKey(t *testing.T) {
	client := redistest.Start(t).Client(t)
	s, a := open(t, client, patient), newAttempt()
	require.NoError(t, client.Set(t.Context(), "idem:"+a.Key.String(), "", 0).Err())
	_, err := s.Claim(t.Context(), a)
	require.ErrorIs(t, err, store.ErrUnreadable)
	_, err = s.Inspect(t.Context(), a.Key)
	require.ErrorIs(t, err, store.ErrUnreadable)
}
