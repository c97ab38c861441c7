package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/redis/go-redis/v9"

	"github.com/oapi-idempotency/oapi-idempotency/store"
	"github.com/oapi-idempotency/oapi-idempotency/store/memstore"
	"github.com/oapi-idempotency/oapi-idempotency/store/redisstore"
)

const inMemory = `Idempotency records are in memory (memstore). They are lost on a restart and are not
shared with other servers, so a retry that reaches a restarted or different server
runs its handler again. Pass -redis or set REDIS_URL to keep them in Redis.`

// openRecords returns the store of idempotency records, and the way to close it.
func openRecords(ctx context.Context, redisURL string) (store.Store, func() error, error) {
	if redisURL == "" {
		fmt.Println(inMemory)
		return memstore.New(), func() error { return nil }, nil
	}
	options, err := redis.ParseURL(redisURL)
	if err != nil {
		if parse, ok := errors.AsType[*url.Error](err); ok {
			err = parse.Err // without the URL, which may hold a password
		}
		return nil, nil, fmt.Errorf("the Redis URL is not like redis://127.0.0.1:6379: %w", err)
	}
	rdb := redis.NewClient(options)
	records, err := redisstore.New(ctx, rdb, redisstore.Config{})
	if err != nil {
		return nil, nil, errors.Join(fmt.Errorf("using Redis at %s: %w", options.Addr, err), rdb.Close())
	}
	fmt.Printf("Idempotency records are in Redis at %s.\n", options.Addr)
	return records, rdb.Close, nil
}
