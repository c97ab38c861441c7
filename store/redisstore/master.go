package redisstore

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

// bulky is the size from which a record travels apart from small ones.
const bulky = 32 << 10

// A master is the server that has some keys. Outside a cluster there is just one,
// which is whichever server the client reaches at the moment.
type master struct {
	store  *Store
	client redis.UniversalClient
	addr   string // empty outside a cluster
	seen   atomic.Pointer[sighting]
	// Calls that would slow the others have batches of their own.
	small, large, confirmed *batcher
}

// masterOf returns the master that has a key, as far as the client knows.
func (s *Store) masterOf(ctx context.Context, key string) *master {
	var node *redis.Client
	if s.cluster != nil {
		// For a key without a master, the client's own search comes up with the error.
		node, _ = s.cluster.MasterForKey(ctx, key)
	}
	return s.masterAt(node)
}

// masterAt returns a node of a cluster as a master, or for nil the whole deployment.
func (s *Store) masterAt(node *redis.Client) *master {
	m, known := s.masters.Load(node)
	if !known {
		m, _ = s.masters.LoadOrStore(node, s.newMaster(node))
	}
	return m.(*master)
}

func (s *Store) newMaster(node *redis.Client) *master {
	m := &master{store: s, client: s.client}
	if node != nil {
		m.client, m.addr = node, node.Options().Addr
	}
	m.seen.Store(&sighting{awaited: s.mostReplicas.Load()})
	send := func(ctx context.Context, batch []*call) { trip{to: s.quickClient()}.send(ctx, batch, s.perRun) }
	m.small = newBatcher(s.cfg.Timeout, send)
	m.large = newBatcher(s.cfg.Timeout, send)
	m.confirmed = newBatcher(s.cfg.Timeout, func(ctx context.Context, batch []*call) {
		if s.cluster != nil && node == nil {
			for _, c := range batch {
				c.err = errors.New("no master has the key, so no replica can confirm it")
			}
			return
		}
		// A cluster's client would part the WAIT from the writes, as it has no key.
		trip{to: m.client, replicas: m.seen.Load().awaited, patience: s.cfg.Timeout / 2}.send(ctx, batch, s.perRun)
	})
	return m
}

// quickClient spares each batch the work of [withDeadlines]. Its result lasts until the
// next look, after which it has any hook that was added meanwhile.
func (s *Store) quickClient() redis.UniversalClient {
	if kept := s.quick.Load(); kept != nil {
		return *kept
	}
	client, _ := withDeadlines(s.client)
	s.quick.Store(&client)
	return client
}

// listMasters returns the masters as they are now.
func (s *Store) listMasters(ctx context.Context, timeout time.Duration) ([]*master, error) {
	if s.cluster == nil {
		return []*master{s.masterAt(nil)}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var mu sync.Mutex
	var all []*master
	err := untilDone(ctx, func() error {
		return s.cluster.ForEachMaster(ctx, func(_ context.Context, node *redis.Client) error {
			mu.Lock()
			defer mu.Unlock()
			all = append(all, s.masterAt(node))
			return nil
		})
	})
	if err != nil {
		return nil, fmt.Errorf("finding the cluster's masters: %w", err)
	}
	return all, nil
}
