package redisstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
	"weak"

	"github.com/redis/go-redis/v9"
)

// A cluster is a *redis.ClusterClient, or a type that embeds one.
type cluster interface {
	MasterForKey(ctx context.Context, key string) (*redis.Client, error)
	ForEachMaster(ctx context.Context, fn func(context.Context, *redis.Client) error) error
	ReloadState(ctx context.Context)
	Options() *redis.ClusterOptions
}

// slowTimeout bounds work that may have connections to open and a cluster to map.
const slowTimeout = 5 * time.Second

// start makes sure that the store can keep its promise on this Redis, and goes on
// watching it.
func (s *Store) start(ctx context.Context) error {
	if s.cfg.Timeout < 0 || s.cfg.WaitReplicas < -1 {
		return errors.New("Config.Timeout cannot be negative, nor Config.WaitReplicas below -1")
	}
	if err := checkClient(s.client); err != nil {
		return err
	}
	s.cluster, _ = s.client.(cluster)
	timeout := max(slowTimeout, s.cfg.Timeout)
	loading, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	// A cluster's client may know no bound while it first looks for its nodes.
	if err := untilDone(loading, func() error { return s.loadScript(loading) }); err != nil {
		return err
	}
	seen, err := s.look(ctx, timeout)
	if err != nil {
		return err
	}
	for _, master := range seen {
		if master.refusal != nil {
			return master.refusal
		}
		s.warn(ctx, master)
	}
	s.started = true
	watch(weak.Make(s), lookEvery)
	return nil
}

// checkClient refuses a client that may take one key to several masters.
func checkClient(client redis.UniversalClient) error {
	switch client.(type) {
	case nil:
		return errors.New("the Redis client is nil")
	case *redis.Ring:
		return errors.New("a redis.Ring moves keys to another shard when one fails, which runs requests twice; use a single server, Sentinel or Cluster")
	case redis.MultiDBCtrl:
		return errors.New("a redis.MultiDBClient fails over to a database that may lack the records, which runs requests twice; use a single server, Sentinel or Cluster")
	case cluster, interface{ Options() *redis.Options }:
		return nil
	}
	// This sends nothing. The client of one server hands out a transaction with no
	// key and no live context. Others cannot, as they must first choose a server.
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	if client.Watch(ended, func(*redis.Tx) error { return nil }) != nil {
		return fmt.Errorf("this %T hides a client of several servers, whose masters the store can neither check nor wait for; "+
			"if it is a redis.ClusterClient, pass that itself", client)
	}
	return nil
}

// loadScript also finds out whether one run can have different keys. A cluster refuses
// that, and a proxy that shards by the first key would take the others to a wrong server.
func (s *Store) loadScript(ctx context.Context) error {
	const whoRuns = `return redis.call('INFO', 'server'):match('run_id:(%x+)')`
	// Other masters are sent the script when they say that they lack it.
	first := trip{to: s.masterOf(ctx, s.cfg.Prefix).client}
	if err := first.do(ctx, redis.NewCmd(ctx, "script", "load", script)); err != nil {
		return fmt.Errorf("loading the store's scripts: %w", err)
	}
	probes := make([]redis.Cmder, 32)
	for i := range probes {
		probes[i] = redis.NewCmd(ctx, "eval", whoRuns, 2, fmt.Sprint(s.cfg.Prefix, ":", i), fmt.Sprint(s.cfg.Prefix, ":", i+1))
	}
	elsewhere := func(p redis.Cmder) bool {
		return p.Err() != nil || p.(*redis.Cmd).Val() != probes[0].(*redis.Cmd).Val()
	}
	if s.perRun = 1; (trip{to: s.client}).exec(ctx, probes...) == nil && !slices.ContainsFunc(probes, elsewhere) {
		s.perRun = maxCalls
	}
	return nil
}

// warn logs the risks that New accepts.
func (s *Store) warn(ctx context.Context, master *sighting) {
	log := s.cfg.Logger
	if master.hidden {
		log.WarnContext(ctx, "idempotency: INFO does not show how Redis is set up; make sure that appendonly is yes and "+
			"maxmemory-policy is noeviction, and set WaitReplicas if it has replicas")
	}
	if master.logbookErr != nil {
		log.WarnContext(ctx, "idempotency: Redis refused the writes by which a flush or a restore is noticed", "error", master.logbookErr)
	}
	if 0 < master.awaited && master.awaited < master.replicas {
		log.WarnContext(ctx, "idempotency: WaitReplicas is below the number of replicas, so a failover can promote one that lacks a claim",
			"WaitReplicas", master.awaited, "replicas", master.replicas)
	}
}
