package redisstore

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
)

var errUnconfirmed = errors.New("replicas confirmed the claim")

// A trip takes commands to Redis and back.
type trip struct {
	to redis.UniversalClient
	// replicas must confirm the writes within patience.
	replicas int64
	patience time.Duration
}

// exec returns by ctx's deadline, whatever the client's own timeouts. Its error is about
// no one command, and the commands may be read only if it is [answered].
func (t trip) exec(ctx context.Context, cmds ...redis.Cmder) error {
	client, punctual := withDeadlines(t.to)
	if punctual {
		return t.pipe(ctx, client, cmds)
	}
	return untilDone(ctx, func() error { return t.pipe(ctx, client, cmds) })
}

func (t trip) pipe(ctx context.Context, client redis.UniversalClient, cmds []redis.Cmder) error {
	if plain, ok := client.(*redis.Client); ok && len(cmds) == 1 && t.replicas == 0 {
		return unlessFromRedis(plain.Process(ctx, cmds[0])) // which costs less than a pipeline
	}
	pipe := client.Pipeline()
	_ = pipe.BatchProcess(ctx, cmds...)
	var wait *redis.Cmd
	if t.replicas > 0 {
		wait = pipe.Do(ctx, "wait", t.replicas, max(t.patience.Milliseconds(), 1))
	}
	if _, err := pipe.Exec(ctx); unlessFromRedis(err) != nil || wait == nil {
		return unlessFromRedis(err)
	}
	switch n, err := wait.Int64(); {
	case err != nil:
		return fmt.Errorf("waiting for replicas: %w", err)
	case n < t.replicas:
		return fmt.Errorf("%d of %d %w within %v", n, t.replicas, errUnconfirmed, t.patience)
	}
	return nil
}

// withDeadlines returns a client on the same connections, and reports whether that obeys
// a context's deadline. It then needs no goroutine to guard it, which halves the cost of
// a lone call. A timeout that is still negative here turns the socket's deadlines off.
func withDeadlines(client redis.UniversalClient) (_ redis.UniversalClient, punctual bool) {
	switch c := client.(type) {
	case cluster:
		o := c.Options()
		return client, o.ContextTimeoutEnabled && o.ReadTimeout >= 0 && o.WriteTimeout >= 0
	case *redis.Client:
		o := c.Options()
		if !o.ContextTimeoutEnabled {
			c = c.WithTimeout(o.ReadTimeout) // a copy with options of its own
			c.Options().WriteTimeout, c.Options().ContextTimeoutEnabled = o.WriteTimeout, true
		}
		return c, o.ReadTimeout >= 0 && o.WriteTimeout >= 0
	}
	return client, false
}

// untilDone returns what work does, or leaves it behind when ctx ends.
func untilDone(ctx context.Context, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return fmt.Errorf("no answer from Redis: %w", context.Cause(ctx))
	}
}

// do is exec for one command, whose own error it returns too.
func (t trip) do(ctx context.Context, cmd redis.Cmder) error {
	err := t.exec(ctx, cmd)
	if answered(err) && cmd.Err() != nil {
		return cmd.Err()
	}
	return err
}

// setIfHeld sets a key to ARGV[2] if it holds ARGV[1], and returns what it held. The
// empty string stands for nothing.
const setIfHeld = `local held = redis.call('GET', KEYS[1]) or ''
if held == ARGV[1] then redis.call('SET', KEYS[1], ARGV[2]) end
return held`

// update replaces the text under key by what change makes of it, atomically. It calls
// change with nothing first, and then with what Redis shows, until one is right.
func (t *trip) update(ctx context.Context, key string, change func(held string) (string, error)) error {
	for held := ""; ; {
		next, err := change(held)
		if err != nil || next == held {
			return err
		}
		cmd := redis.NewStringCmd(ctx, "eval", setIfHeld, 1, key, held, next)
		if err := t.do(ctx, cmd); !answered(err) || cmd.Err() != nil || cmd.Val() == held {
			return err
		}
		held = cmd.Val()
	}
}

// answered reports whether a trip with this error has brought its commands' replies.
func answered(err error) bool { return err == nil || errors.Is(err, errUnconfirmed) || fromRedis(err) }

// fromRedis reports whether err is a reply of Redis, not a failure to get one.
func fromRedis(err error) bool {
	_, ok := errors.AsType[redis.Error](err)
	return ok
}

func unlessFromRedis(err error) error {
	if fromRedis(err) {
		return nil
	}
	return err
}
