package redisstore

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// Redis does nothing else while it runs a batch, so a batch has limits.
const maxCalls, maxBytes = 256, 4 << 20

// A priority says which calls go first when Redis cannot keep up.
type priority uint8

const (
	renewing priority = iota // a live handler would lose its key
	saving                   // a finished one would count as abandoned
	other                    // releases among them: an outage leaves one for each claim that timed out
	claiming                 // nothing has happened yet
	priorities
)

// patience is how long a batch waits after the last one left, by how many are
// unanswered. The first steps are short, so that one stalled connection holds up
// nobody. They grow, so that a slow Redis gets larger batches and not more of
// them, which would use up the client's connections.
var patience = [...]time.Duration{
	0, 2 * time.Millisecond, 8 * time.Millisecond, 32 * time.Millisecond, 128 * time.Millisecond, 512 * time.Millisecond,
}

var errShed = fmt.Errorf("%w: Redis is not keeping up, so the claim was not sent", store.ErrFull)

// A batcher lets concurrent calls to one server share round trips. A call that
// finds it idle leaves at once. Those that come meanwhile leave together.
//
// A batch lasts as long as its most patient call, so that none fails for another's wait.
// A claim that has waited for half of the timeout fails unsent: it would most likely time
// out, and leave its key in doubt.
//
// The AutoPipeline of go-redis does not serve. It cannot put renewals before
// claims, say that a claim was never sent, or make one script of a batch.
type batcher struct {
	send    func(context.Context, []*call) // returns by the context's deadline
	timeout time.Duration

	mu      sync.Mutex
	waiting [priorities][]*call
	queued  int
	timer   *time.Timer // sends the next batch once patience is over
	// Batches are numbered from 1. An answer to one writes off those before it,
	// which are stalled on their connections.
	sent, answered int
	lastSent       time.Time
	silentSince    time.Time // the last answer, or the end of the last idle spell
}

// A batch is some calls that are on their way.
type batch struct {
	number int
	calls  []*call
}

func newBatcher(timeout time.Duration, send func(context.Context, []*call)) *batcher {
	b := &batcher{send: send, timeout: timeout}
	b.timer = time.AfterFunc(timeout, func() { b.drain(b.next(0)) })
	b.timer.Stop()
	return b
}

// do returns the error of c's reply, or gives up at c's deadline or the end of its ctx.
func (b *batcher) do(c *call) error {
	switch own := b.admit(c); {
	case own.calls == nil:
	case c.ctx.Done() != nil: // the client obeys a deadline, but no cancellation
		go b.drain(own)
	default:
		if next := b.carry(c.ctx, own); next.calls != nil {
			go b.drain(next)
		}
		return <-c.replied
	}
	c.timer.Reset(time.Until(c.deadline))
	defer c.timer.Stop()
	select {
	case err := <-c.replied:
		return err
	case <-c.timer.C:
		return b.timedOut()
	case <-c.ctx.Done():
		return fmt.Errorf("no answer from Redis: %w", c.ctx.Err())
	}
}

// admit returns a batch of c alone if that can leave now, and else queues c.
func (b *batcher) admit(c *call) batch {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.queued == 0 {
		now := time.Now()
		if b.wait(now) <= 0 {
			return b.depart(now, []*call{c})
		}
		b.timer.Reset(b.wait(now))
	}
	if c.priority == claiming && b.sent-b.answered >= len(patience) && time.Since(b.silentSince) > b.timeout/2 {
		c.replied <- errShed // Redis has stopped answering
		return batch{}
	}
	b.waiting[c.priority] = append(b.waiting[c.priority], c)
	b.queued++
	return batch{}
}

func (b *batcher) timedOut() error { return fmt.Errorf("no answer from Redis within %v", b.timeout) }

// drain sends a batch, and those that are due after it.
func (b *batcher) drain(current batch) {
	for current.calls != nil {
		current = b.carry(context.Background(), current)
	}
}

// carry sends a batch, and returns the next if that is due.
func (b *batcher) carry(ctx context.Context, current batch) batch {
	deadline := slices.MaxFunc(current.calls, func(a, b *call) int { return a.deadline.Compare(b.deadline) }).deadline
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	b.send(ctx, current.calls)
	late := time.Until(deadline) <= 0 // a socket can time out a moment before a context ends
	for _, c := range current.calls {
		if late && c.err != nil {
			c.err = b.timedOut()
		}
		c.replied <- c.err
	}
	if late {
		return b.next(0)
	} else if len(current.calls) > 1 {
		runtime.Gosched() // so that the callers just answered can join the next batch
	}
	return b.next(current.number)
}

// next notes which batch has been answered, if any, and returns the one that is due, if any.
func (b *batcher) next(answered int) (due batch) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	if answered > 0 {
		b.answered, b.silentSince = max(b.answered, answered), now
	}
	if b.queued == 0 {
		return due
	}
	if b.wait(now) <= 0 {
		if calls := b.take(now); len(calls) > 0 {
			due = b.depart(now, calls)
		}
	}
	if b.queued > 0 {
		b.timer.Reset(b.wait(now))
	} else {
		b.timer.Stop()
	}
	return due
}

// take removes as many calls as fit in a batch, and sheds the claims that are late. One
// that is too large for any batch goes alone, since Redis may hang up on it.
func (b *batcher) take(now time.Time) []*call {
	calls, size := make([]*call, 0, min(b.queued, maxCalls)), 0
	needed := b.timeout / 2
	if b.queued > maxCalls { // others are there to take a late claim's place
		needed += b.timeout / 4
	}
	for p := range priorities {
		left := b.waiting[p][:0]
		for _, c := range b.waiting[p] {
			switch {
			case c.deadline.Before(now), c.ctx.Err() != nil: // its caller has given up
			case p == claiming && c.deadline.Sub(now) < needed:
				c.replied <- errShed
			case len(calls) == maxCalls, len(calls) > 0 && size+len(c.data) > maxBytes:
				left = append(left, c)
			default:
				calls, size = append(calls, c), size+len(c.data)
			}
		}
		clear(b.waiting[p][len(left):])
		b.queued -= len(b.waiting[p]) - len(left)
		b.waiting[p] = left
	}
	return calls
}

// wait returns how long it is until the next batch may leave.
func (b *batcher) wait(now time.Time) time.Duration {
	unanswered := min(b.sent-b.answered, len(patience)-1)
	return b.lastSent.Add(min(patience[unanswered], b.timeout/4)).Sub(now)
}

func (b *batcher) depart(now time.Time, calls []*call) batch {
	if b.sent == b.answered {
		b.silentSince = now
	}
	b.sent++
	b.lastSent = now
	return batch{b.sent, calls}
}
