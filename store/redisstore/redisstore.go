// Package redisstore keeps idempotency records in Redis 7.0 or later, or in
// Valkey: a single server, Sentinel or Cluster.
//
//	rdb := redis.NewClient(&redis.Options{Addr: addr})
//	records, err := redisstore.New(ctx, rdb, redisstore.Config{})
//
// A request whose record has gone runs again, so with a zero [Config] the store
// takes new keys only on a master that has an append-only file and evicts nothing,
// and has each claim confirmed by that master's replicas. It looks at every master
// each 4 seconds, and logs and counts a flush or a restore.
//
// A first request costs two round trips, or three with replicas, and a replay one.
// Concurrent requests share them. When Redis cannot keep up, renewals and answers
// go first, and new claims fail with [store.ErrFull]. A master that takes no
// writes, for want of memory, replicas or disk, still replays.
package redisstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// Config tunes a [Store]. Its zero value is ready to use.
type Config struct {
	// Prefix starts the name of every Redis key. The default is "idem:". Each API
	// needs its own. Changing it forgets the records stored under the old one.
	Prefix string
	// Timeout bounds each call to the store, whatever the options of the client.
	// Replicas have half of it to confirm a claim. The default is 2 seconds.
	Timeout time.Duration
	// WaitReplicas is how many replicas must have a claim before its handler runs.
	// The default is all that have kept up with its master in the last 50 seconds,
	// so one that leaves or hangs stops new keys for about that long. A positive
	// number is fixed, and -1 waits for none. A failover to a replica that was not
	// waited for can run requests twice.
	WaitReplicas int
	// AllowEviction accepts a master that has a memory limit, and a maxmemory-policy
	// other than noeviction. A request whose record was evicted runs again.
	AllowEviction bool
	// AllowLoss accepts a master that has no append-only file, for a first try or a
	// hosted service that offers none. If it restarts, finished requests run again.
	AllowLoss bool
	// Logger is told how Redis is set up, and of lost records. The default is
	// [slog.Default].
	Logger *slog.Logger
}

// A Store is a [store.Store] on Redis. It is safe for concurrent use, and has
// nothing to close.
type Store struct {
	client  redis.UniversalClient
	cluster cluster // the same client, if it is a cluster's
	perRun  int     // how many keys one run of the script can have
	cfg     Config
	started bool // New has accepted the masters

	spare   sync.Pool // of calls
	quick   atomic.Pointer[redis.UniversalClient]
	masters sync.Map // a *master for each *redis.Client of a cluster, or else for nil
	serials sync.Map // by the name of a logbook, its latest Serial that no failover can undo
	// mostReplicas is what is waited for on a master that has not been looked at yet.
	mostReplicas atomic.Int64
	evicts       atomic.Bool
	losses       atomic.Int64

	mu     sync.Mutex
	titles []string // as Redis should have them
}

var (
	_ store.Store       = (*Store)(nil)
	_ store.Admin       = (*Store)(nil)
	_ store.Registry    = (*Store)(nil)
	_ store.Evicter     = (*Store)(nil)
	_ store.LossCounter = (*Store)(nil)
)

// New returns a store that uses client, which stays the caller's to close. It fails
// if Redis does not answer, is too old or may lose records. It also refuses a client
// that may not take each key to its one master: a Ring, a MultiDBClient, a plain
// client of a replica or of one node of a cluster, and a cluster's client that is
// hidden behind AutoPipeline or a wrapper.
//
// A hook that is added to the client once the store is in use takes effect within 4 seconds.
func New(ctx context.Context, client redis.UniversalClient, cfg Config) (*Store, error) {
	cfg.Prefix = cmp.Or(cfg.Prefix, "idem:")
	cfg.Timeout = cmp.Or(cfg.Timeout, 2*time.Second)
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())
	s := &Store{client: client, cfg: cfg, spare: sync.Pool{New: func() any { return newCall() }}}
	if err := s.start(ctx); err != nil {
		return nil, fmt.Errorf("redisstore: %w", err)
	}
	return s, nil
}

// Claim implements [store.Store].
func (s *Store) Claim(ctx context.Context, a store.Attempt) (store.Record, error) {
	c := s.begin(ctx, a.Key)
	defer c.end()
	c.setRunning(a)
	// Only the first try can be shed, since a later one follows a write.
	for p := claiming; ; p = other {
		held, err := c.claim(p)
		switch {
		case err != nil:
			return store.Record{}, err
		case c.written:
		case held.State == store.Free:
			err = c.write(opSwap(held), other)
		case held.State == store.Done:
			return held.Record, nil
		case held.Owner == a.Owner: // the client sent it again, after losing the reply
			err = c.write(opRenew, other)
		default:
			if held, err = c.read(); err != nil || held.State != store.Free {
				return held.Record, err
			}
			continue
		}
		if errors.Is(err, store.ErrLost) {
			continue
		} else if err != nil {
			return store.Record{}, err
		}
		if err := c.confirm(); errors.Is(err, store.ErrLost) {
			return store.Record{}, errClaimLost
		} else if err != nil {
			return store.Record{}, err
		}
		return store.Record{State: store.Running, Owner: a.Owner, Fingerprint: a.Fingerprint, Expires: a.Expires, Origin: a.Origin}, nil
	}
}

// errClaimLost ends a claim that others may have seen on a master that has been replaced.
var errClaimLost = errors.New("the claim was lost before the replicas had it, as in a failover")

// TakeOver implements [store.Store].
func (s *Store) TakeOver(ctx context.Context, a store.Attempt, from store.Owner) error {
	c := s.begin(ctx, a.Key)
	defer c.end()
	c.setRunning(a)
	wanted := func(held record) bool { return held.State != store.Free && held.Owner == a.Owner }
	if err := c.swap(store.Record{State: store.Abandoned, Owner: from}, wanted); err != nil {
		return err
	}
	return c.confirm()
}

// Renew implements [store.Store].
func (s *Store) Renew(ctx context.Context, a store.Attempt) error {
	c := s.begin(ctx, a.Key)
	defer c.end()
	c.setRunning(a)
	return c.write(opRenew, renewing)
}

// Save implements [store.Store]. It waits for no replica: if a failover loses the
// answer, the claim remains, and the key is in doubt.
func (s *Store) Save(ctx context.Context, a store.Attempt, answer []byte) error {
	c := s.begin(ctx, a.Key)
	defer c.end()
	c.setDone(a, answer)
	return c.write(opSettle, saving)
}

// Release implements [store.Store].
func (s *Store) Release(ctx context.Context, a store.Attempt) error {
	c := s.begin(ctx, a.Key)
	defer c.end()
	c.setFreed(a)
	return c.write(opSettle, other)
}
