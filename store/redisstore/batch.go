package redisstore

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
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
	turns turn
	lanes map[node]lane // only the nodes that are busy
}

// A turn numbers a batch.
type turn uint64

type lane struct {
	underWay  turn
	gathering []*command
	overtake  *time.Timer
}

func newBatcher(q quorum) *batcher {
	return &batcher{quorum: q, lanes: map[node]lane{}}
}

// add sends cmd soon.
func (b *batcher) add(to node, cmd *command) {
	if len(cmd.data) >= bulky {
		b.addAlone(to, cmd)
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	l, busy := b.lanes[to]
	if !busy {
		b.turns++
		t := b.turns
		b.lanes[to] = lane{underWay: t}
		go func() {
			b.send(to, cmd)
			b.follow(to, t)
		}()
		return
	}
	if l.gathering == nil {
		ahead := l.underWay
		l.gathering = make([]*command, 0, 32)
		l.overtake = time.AfterFunc(patience, func() { b.follow(to, ahead) })
	}
	l.gathering = append(l.gathering, cmd)
	b.lanes[to] = l
}

func (b *batcher) addAlone(to node, cmd *command) {
	go b.send(to, cmd)
}

// follow sends the batches that come after t, until the lane is empty or another
// goroutine has taken it over.
func (b *batcher) follow(to node, t turn) {
	for batch, t := b.after(to, t); batch != nil; batch, t = b.after(to, t) {
		b.send(to, batch...)
		runtime.Gosched() // so that the callers just answered can join the next batch
	}
}

// after returns the batch to send after t, and puts it under way. There is none
// if nothing has gathered, or if t has been overtaken.
func (b *batcher) after(to node, t turn) ([]*command, turn) {
	b.mu.Lock()
	defer b.mu.Unlock()
	l := b.lanes[to]
	switch {
	case l.underWay != t:
		return nil, 0
	case l.gathering == nil:
		delete(b.lanes, to)
		return nil, 0
	}
	l.overtake.Stop()
	b.turns++
	b.lanes[to] = lane{underWay: b.turns}
	return l.gathering, b.turns
}

// send leaves each command's reply, or its own error, in the command.
func (b *batcher) send(to node, batch ...*command) {
	deadline := slices.MaxFunc(batch, byDeadline).deadline
	var err error
	if len(batch) == 1 && b.quorum.replicas == 0 {
		_ = to.Process(deadline, batch[0].cmder)
	} else {
		err = b.pipeline(deadline, to.Pipeline(), batch)
	}
	for _, cmd := range batch {
		if err != nil && (cmd.cmder.Err() == nil || !fromRedis(cmd.cmder.Err())) {
			cmd.cmder.SetErr(err)
		}
		cmd.answered <- struct{}{}
	}
}

func byDeadline(a, b *command) int {
	first, _ := a.deadline.Deadline()
	second, _ := b.deadline.Deadline()
	return first.Compare(second)
}

// pipeline returns an error that is about no one command. Some may have been
// answered, but a broken pipeline does not say which.
func (b *batcher) pipeline(ctx context.Context, pipe redis.Pipeliner, batch []*command) error {
	cmders := make([]redis.Cmder, len(batch), len(batch)+1)
	for i, cmd := range batch {
		cmders[i] = cmd.cmder
	}
	var wait *redis.IntCmd
	if b.quorum.replicas > 0 {
		// WAIT counts the writes of its own connection, so it rides along.
		wait = redis.NewIntCmd(ctx, "wait", b.quorum.replicas, max(b.quorum.within.Milliseconds(), 1))
		cmders = append(cmders, wait)
	}
	_ = pipe.BatchProcess(ctx, cmders...)
	switch _, err := pipe.Exec(ctx); {
	case err != nil && !fromRedis(err):
		return err
	case wait == nil:
		return nil
	case wait.Err() != nil:
		return fmt.Errorf("waiting for replicas: %w", wait.Err())
	case wait.Val() < int64(b.quorum.replicas):
		return fmt.Errorf("%d of %d replicas confirmed the claim within %v", wait.Val(), b.quorum.replicas, b.quorum.within)
	}
	return nil
}

// fromRedis reports whether err is a reply of Redis, not a failure to get one.
func fromRedis(err error) bool {
	_, ok := errors.AsType[redis.Error](err)
	return ok
}
