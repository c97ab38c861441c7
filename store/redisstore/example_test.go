package redisstore_test

import (
	"context"
	"log"

	"github.com/redis/go-redis/v9"

	"github.com/oapi-idempotency/oapi-idempotency/store/redisstore"
)

func ExampleNew() {
	rdb := redis.NewClient(&redis.Options{Addr: "127.0.0.1:6379"})
	defer rdb.Close()

	records, err := redisstore.New(context.Background(), rdb, redisstore.Config{})
	if err != nil {
		log.Print(err)
	}
	_ = records // the Store of plugin.Config
}

func ExampleNew_sentinel() {
	ctx := context.Background()
	rdb := redis.NewUniversalClient(&redis.UniversalOptions{
		Addrs:      []string{"sentinel-1:26379", "sentinel-2:26379", "sentinel-3:26379"},
		MasterName: "records", // without it, several addresses mean a cluster
	})
	defer rdb.Close()

	records, err := redisstore.New(ctx, rdb, redisstore.Config{Prefix: "payments:", WaitReplicas: 1})
	if err != nil {
		log.Print(err)
	}
	_ = records
}
