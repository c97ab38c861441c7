package redisstore

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// startTimeout bounds New, which has connections to open and a cluster to map.
const startTimeout = 5 * time.Second

// check makes sure that the store can keep its promise on this Redis.
func check(ctx context.Context, client redis.UniversalClient, cfg Config) error {
	_, ring := client.(*redis.Ring)
	switch {
	case client == nil:
		return errors.New("the Redis client is nil")
	case ring:
		return errors.New("a redis.Ring moves keys to another shard when one fails, which runs requests twice; use a single server, Sentinel or Cluster")
	case cfg.Timeout < 0 || cfg.WaitReplicas < 0:
		return errors.New("neither Timeout nor WaitReplicas can be negative")
	}
	ctx, cancel := context.WithTimeout(ctx, max(startTimeout, cfg.Timeout))
	defer cancel()
	result := make(chan error, 1)
	go func() { result <- checkMasters(ctx, client, cfg) }()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return fmt.Errorf("no answer from Redis: %w", ctx.Err())
	}
}

func checkMasters(ctx context.Context, client redis.UniversalClient, cfg Config) error {
	if cluster, ok := client.(*redis.ClusterClient); ok {
		return cluster.ForEachMaster(ctx, func(ctx context.Context, master *redis.Client) error {
			return checkServer(ctx, master, cfg)
		})
	}
	return checkServer(ctx, client, cfg)
}

func checkServer(ctx context.Context, server redis.Cmdable, cfg Config) error {
	for _, s := range scripts {
		if err := server.ScriptLoad(ctx, s.source).Err(); err != nil {
			return fmt.Errorf("loading the store's scripts: %w", err)
		}
	}
	// Hosted services hide CONFIG, but INFO has the same facts. Where that is
	// hidden too, the fields below are empty.
	info := server.InfoMap(ctx)
	if err := info.Err(); err != nil && !fromRedis(err) {
		return err
	}
	version := info.Item("Server", "redis_version")
	major, _, _ := strings.Cut(version, ".")
	if n, err := strconv.Atoi(major); err == nil && n < 7 {
		return fmt.Errorf("the store needs Redis 7.0 or later, and this is %s", version)
	}
	return checkEviction(ctx, info.Item("Memory", "maxmemory_policy"), info.Item("Memory", "maxmemory"), cfg)
}

func checkEviction(ctx context.Context, policy, limit string, cfg Config) error {
	switch {
	case policy == "noeviction" || limit == "0":
	case policy == "":
		cfg.Logger.WarnContext(ctx, "idempotency: Redis does not show its maxmemory-policy; make sure that it is noeviction")
	case cfg.AllowEviction:
		cfg.Logger.WarnContext(ctx, "idempotency: Redis may evict records, and their requests would run again", "maxmemory-policy", policy)
	default:
		return fmt.Errorf("with maxmemory-policy %s Redis evicts records when it is full, and their requests run again; "+
			"set it to noeviction, or accept the risk with Config.AllowEviction", policy)
	}
	return nil
}
