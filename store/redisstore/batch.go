package redisstore

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// patience is the longest that a batch waits for the one before it. After
	// that it leaves on another connection, so a stalled one holds up nobody.
	patience = 2 * time.Millisecond
	// bulky is the size from which a record travels alone, not to slow others.
	bulky = 32 << 10
)

// A node is what a batch is sent to: the client of one Redis server.
type node interface {
	Process(ctx context.Context, cmd redis.Cmder) error
	Pipeline() redis.Pipeliner
}

// A quorum is how many replicas must confirm a write, and how soon.
type quorum struct {
	replicas int
	within   time.Duration
}

// A batcher lets concurrent commands share round trips. A command for an idle
// node leaves at once. Those that come while it is under way gather in a batch,
// which leaves when it returns.
//
// Batches are sent from goroutines of their own because go-redis does not
// return when a context ends, and callers must.
type batcher struct {
	quorum quorum

	mu    sync.Mutex
	lanes map[node]lane // only the nodes that are busy
}

type lane struct{ underWay, gathering *batch }

type batch struct {
	to       node
	cmds     []redis.Cmder
	deadline context.Context // that of the last command to join
	confirm  bool
	overtake *time.Timer

	done        chan struct{}
	unconfirmed error // set before done is closed
}

// add sends cmd soon, and returns the batch that it is in.
func (q *batcher) add(to node, cmd redis.Cmder, c call, size int) *batch {
	if size >= bulky {
		b := newBatch(to).join(cmd, c)
		go b.send(q.quorum)
		return b
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	l, busy := q.lanes[to]
	if !busy {
		b := newBatch(to).join(cmd, c)
		q.lanes[to] = lane{underWay: b}
		go q.drive(b)
		return b
	}
	if l.gathering == nil {
		ahead := l.underWay
		l.gathering = newBatch(to)
		l.gathering.overtake = time.AfterFunc(patience, func() { q.drive(q.after(ahead)) })
		q.lanes[to] = l
	}
	return l.gathering.join(cmd, c)
}

// drive sends b and the batches after it, until the lane is empty or another
// goroutine has taken it over.
func (q *batcher) drive(b *batch) {
	for ; b != nil; b = q.after(b) {
		b.send(q.quorum)
	}
}

// after returns the batch to send after b, and puts it under way. There is none
// if nothing has gathered, or if b has been overtaken.
func (q *batcher) after(b *batch) *batch {
	q.mu.Lock()
	defer q.mu.Unlock()
	l := q.lanes[b.to]
	switch {
	case l.underWay != b:
		return nil
	case l.gathering == nil:
		delete(q.lanes, b.to)
		return nil
	}
	l.gathering.overtake.Stop()
	q.lanes[b.to] = lane{underWay: l.gathering}
	return l.gathering
}

func newBatch(to node) *batch {
	return &batch{to: to, done: make(chan struct{})}
}

func (b *batch) join(cmd redis.Cmder, c call) *batch {
	b.cmds = append(b.cmds, cmd)
	b.deadline = c.deadline
	b.confirm = b.confirm || c.confirm
	return b
}

// send leaves each command's result, or its own error, in the command.
func (b *batch) send(q quorum) {
	defer close(b.done)
	confirm := b.confirm && q.replicas > 0
	if len(b.cmds) == 1 && !confirm {
		_ = b.to.Process(b.deadline, b.cmds[0])
		return
	}
	pipe := b.to.Pipeline()
	_ = pipe.BatchProcess(b.deadline, b.cmds...)
	var wait *redis.Cmd
	if confirm {
		// WAIT counts the writes of its own connection, so it rides along.
		wait = pipe.Do(b.deadline, "wait", q.replicas, max(q.within.Milliseconds(), 1))
	}
	if _, err := pipe.Exec(b.deadline); err != nil && !fromRedis(err) {
		b.fail(err)
	} else if confirm {
		b.unconfirmed = q.check(wait)
	}
}

// fail gives every command an error that was not about any one of them. Some
// may have been answered, but a broken pipeline does not say which.
func (b *batch) fail(err error) {
	for _, cmd := range b.cmds {
		cmd.SetErr(err)
	}
}

func (q quorum) check(wait *redis.Cmd) error {
	n, err := wait.Int()
	if err != nil {
		return fmt.Errorf("waiting for replicas: %w", err)
	}
	if n < q.replicas {
		return fmt.Errorf("%d of %d replicas confirmed the claim within %v", n, q.replicas, q.within)
	}
	return nil
}

// fromRedis reports whether err is a reply of Redis, not a failure to get one.
func fromRedis(err error) bool {
	_, ok := errors.AsType[redis.Error](err)
	return ok
}
