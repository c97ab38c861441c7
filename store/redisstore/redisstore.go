// Package redisstore keeps idempotency records in Redis 7.0 or later, or in
// Valkey: a single server, Sentinel or Cluster.
//
// A first request costs two round trips, and a replay one. Concurrent requests
// share pipelines, and a lone request waits for nobody.
package redisstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// Config tunes a [Store]. Its zero value is ready to use.
type Config struct {
	// Prefix starts the name of every Redis key. The default is "idem:".
	// Changing it forgets the records that were stored under the old one.
	Prefix string
	// Timeout bounds each call to the store, whatever the options of the
	// client. The default is 2 seconds.
	Timeout time.Duration
	// WaitReplicas is how many replicas must have a claim before its handler
	// runs, at the cost of one more round trip. If they do not confirm within half
	// of Timeout, the claim fails. The default is not to wait.
	WaitReplicas int
	// AllowEviction turns New's refusal of a Redis that evicts keys into a
	// warning. A request whose record was evicted runs again.
	AllowEviction bool
	// Logger gets New's warnings. The default is [slog.Default].
	Logger *slog.Logger
}

// A Store is a [store.Store] on Redis. It is safe for concurrent use, and has
// nothing to close.
type Store struct {
	prefix    string
	deadlines deadlines
	link      *link
	// replicated is the link for writes that wait for replicas, if any must.
	replicated *link
}

var _ store.Store = (*Store)(nil)

// New returns a store that uses client, which stays the caller's to close. It
// fails if Redis does not answer, is too old, or is set to evict keys.
func New(ctx context.Context, client redis.UniversalClient, cfg Config) (*Store, error) {
	cfg.Timeout = cmp.Or(cfg.Timeout, 2*time.Second)
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())
	if err := check(ctx, client, cfg); err != nil {
		return nil, fmt.Errorf("redisstore: %w", err)
	}
	s := &Store{prefix: cmp.Or(cfg.Prefix, "idem:"), deadlines: deadlines{timeout: cfg.Timeout}, link: newLink(client, quorum{})}
	if cfg.WaitReplicas > 0 {
		s.replicated = newLink(client, quorum{cfg.WaitReplicas, cfg.Timeout / 2})
	}
	return s, nil
}

// Claim implements [store.Store].
func (s *Store) Claim(ctx context.Context, a store.Attempt) (store.Record, error) {
	for c := s.call(ctx, a.Key); ; {
		held, err := c.setIfAbsent(runningEntry(a))
		switch {
		case err != nil:
			return store.Record{}, err
		case held.data == nil: // it was absent
		case held.State == store.Free:
			err = c.swap(held, runningEntry(a))
		case held.State == store.Done:
			return held.Record, nil
		case held.Owner == a.Owner: // the client sent it again, after losing the reply
			err = c.write(renewScript, runningEntry(a))
		default:
			if held, err = c.read(); err != nil || held.State != store.Free {
				return held.Record, err
			}
			continue
		}
		if err == nil {
			err = s.replicate(c, a)
		}
		if err == nil {
			return store.Record{State: store.Running, Owner: a.Owner, Fingerprint: a.Fingerprint, Expires: a.Expires}, nil
		} else if !errors.Is(err, store.ErrLost) {
			return store.Record{}, err
		}
	}
}

// TakeOver implements [store.Store].
func (s *Store) TakeOver(ctx context.Context, a store.Attempt, from store.Owner) error {
	for c := s.call(ctx, a.Key); ; {
		held, err := c.read()
		switch {
		case err != nil:
			return err
		case held.State != store.Free && held.Owner == a.Owner: // sent twice, as in Claim
			return s.replicate(c, a)
		case held.State != store.Abandoned || held.Owner != from:
			return store.ErrLost
		}
		// A renewal moves the lease mark, so the same bytes are still abandoned.
		if err := c.swap(held, runningEntry(a)); err == nil {
			return s.replicate(c, a)
		} else if !errors.Is(err, store.ErrLost) {
			return err
		}
	}
}

// replicate waits until the replicas have a's claim. It writes the record again,
// as WAIT vouches only for its own connection's writes. Had WAIT gone with the
// claim instead, a slow replica would hold up replays too.
func (s *Store) replicate(c call, a store.Attempt) error {
	if s.replicated == nil {
		return nil
	}
	c.link = s.replicated
	return c.write(renewScript, runningEntry(a))
}

// Renew implements [store.Store].
func (s *Store) Renew(ctx context.Context, a store.Attempt) error {
	return s.call(ctx, a.Key).write(renewScript, runningEntry(a))
}

// Save implements [store.Store].
func (s *Store) Save(ctx context.Context, a store.Attempt, answer []byte) error {
	return s.call(ctx, a.Key).write(settleScript, doneEntry(a, answer))
}

// Release implements [store.Store].
func (s *Store) Release(ctx context.Context, a store.Attempt) error {
	return s.call(ctx, a.Key).write(settleScript, freedEntry(a))
}

// Inspect returns the key's record, which may be Free, and changes nothing.
func (s *Store) Inspect(ctx context.Context, key store.Key) (store.Record, error) {
	held, err := s.call(ctx, key).read()
	return held.Record, err
}
