package redisstore

import (
	"context"
	_ "embed" // for the script
	"errors"
	"slices"

	"github.com/redis/go-redis/v9"
)

var (
	//go:embed records.lua
	script     string
	scriptHash = redis.NewScript(script).Hash()
)

// send leaves a reply in each call of a batch, which it reorders. One run of the script
// serves up to perRun of them, since most of a run's cost is in starting it.
func (t trip) send(ctx context.Context, batch []*call, perRun int) {
	n := 0
	for i, c := range batch {
		if c.op != opClaim {
			batch[i], batch[n] = batch[n], c
			n++
		}
	}
	scripted, claims := batch[:n], batch[n:]
	cmds := make([]redis.Cmder, 0, len(batch))
	for _, c := range claims {
		cmds = append(cmds, redis.NewStringCmd(ctx, "set", c.key, &c.data, "nx", "get", "px", c.life))
	}
	for calls := range slices.Chunk(scripted, perRun) {
		cmds = append(cmds, run(ctx, "evalsha", scriptHash, calls))
	}
	t.deliver(ctx, cmds, claims, scripted, perRun)

	// Redis may have forgotten the script, or the keys may no longer be together.
	var declined []*call
	var again []redis.Cmder
	for _, c := range scripted {
		if c.err != nil && (redis.HasErrorPrefix(c.err, "NOSCRIPT") || redis.HasErrorPrefix(c.err, "CROSSSLOT") || redis.IsTryAgainError(c.err)) {
			declined, again = append(declined, c), append(again, run(ctx, "eval", script, []*call{c}))
		}
	}
	if declined != nil {
		t.deliver(ctx, again, nil, declined, 1)
	}
}

// run returns one run of the script for all the calls.
func run(ctx context.Context, verb, script string, calls []*call) redis.Cmder {
	args := append(make([]any, 0, 3+4*len(calls)), verb, script, len(calls))
	for _, c := range calls {
		args = append(args, c.key)
	}
	for _, c := range calls {
		args = append(args, string(c.op), &c.data, c.life)
	}
	return redis.NewSliceCmd(ctx, args...)
}

// deliver sends the commands of the claims and then of the scripted calls, and hands out their replies.
func (t trip) deliver(ctx context.Context, cmds []redis.Cmder, claims, scripted []*call, perRun int) {
	err := t.exec(ctx, cmds...)
	if !answered(err) {
		// After a broken round trip a refusal is no more certain than a success: the
		// client may have gone on to send the command again.
		for _, c := range slices.Concat(claims, scripted) {
			c.reply = reply{err: err}
		}
		return
	}
	for i, c := range claims {
		if held, err := cmds[i].(*redis.StringCmd).Bytes(); errors.Is(err, redis.Nil) {
			c.reply = reply{written: true}
		} else {
			c.reply = reply{bound: true, held: held, err: err}
		}
	}
	for i, c := range scripted {
		if c.reply = scriptReply(cmds[len(claims)+i/perRun].(*redis.SliceCmd), i%perRun); c.err == nil {
			c.err = err
		}
	}
}

// scriptReply reads the ith reply of a run.
func scriptReply(run *redis.SliceCmd, i int) reply {
	replies, err := run.Result()
	if err != nil {
		return reply{err: err}
	}
	if i < len(replies) {
		switch r := replies[i].(type) {
		case int64:
			return reply{written: r == 1}
		case error:
			return reply{err: r}
		case []any:
			if len(r) == 2 {
				held, _ := r[0].(string)
				left, _ := r[1].(int64)
				return reply{bound: true, held: []byte(held), left: left}
			}
		}
	}
	return reply{err: errors.New("the store's script gave an unexpected reply")}
}
