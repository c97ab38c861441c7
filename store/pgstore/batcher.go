package pgstore

import (
	"context"
	"runtime"
	"slices"
	"sync"
)

const (
	maxBatchCalls = 128
	// maxBatchBytes keeps large answers from holding up a renewal. Only a call that
	// travels alone passes it.
	maxBatchBytes = 512 << 10
)

// A batcher lets concurrent calls share a statement and a commit. A call leaves at
// once if a sender is free. Those that come while none is gather, and leave together.
type batcher struct {
	// apply makes the calls, and fills in their results.
	apply func([]*call) error

	mu   sync.Mutex
	free int // senders
	// Calls wait in the order of their urgency: first those that keep a lease or an
	// answer from being lost, and then new requests.
	urgent, others []*ticket
}

// A ticket is a call that waits for a sender.
type ticket struct {
	call
	ctx  context.Context
	sent chan error
}

// do makes the call, or gives up on it at its deadline or when ctx ends.
func (b *batcher) do(ctx context.Context, c *call) error {
	b.mu.Lock()
	sends := b.free > 0
	if sends {
		b.free--
	}
	// Waking another goroutine costs a fifth of a lone call. But only so can a caller
	// leave without breaking a connection.
	if sends && ctx.Done() == nil {
		b.mu.Unlock()
		defer b.handOver()
		return b.apply([]*call{c})
	}
	ctx, cancel := context.WithDeadline(ctx, c.deadline)
	defer cancel()
	t := &ticket{*c, ctx, make(chan error, 1)}
	if c.verb == renew || c.verb == settle {
		b.urgent = append(b.urgent, t)
	} else {
		b.others = append(b.others, t)
	}
	b.mu.Unlock()
	if sends {
		b.handOver()
	}
	select {
	case err := <-t.sent:
		c.result = t.result
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// handOver has a sender go on in the background for as long as calls are waiting.
func (b *batcher) handOver() {
	if batch := b.next(); batch != nil {
		go func() {
			for ; batch != nil; batch = b.next() {
				b.send(batch)
				runtime.Gosched() // so that those who were just answered can join the next
			}
		}()
	}
}

// next takes the next batch. If there is none, its sender is free.
func (b *batcher) next() (batch []*ticket) {
	b.mu.Lock()
	defer b.mu.Unlock()
	bytes := 0
	leaves := func(t *ticket) bool {
		if t.ctx.Err() != nil {
			return true
		}
		if bytes += len(t.answer) + len(t.Origin.RequestID) + t.room; len(batch) == maxBatchCalls || batch != nil && bytes > maxBatchBytes {
			return false
		}
		batch = append(batch, t)
		return true
	}
	b.urgent = slices.DeleteFunc(b.urgent, leaves)
	b.others = slices.DeleteFunc(b.others, leaves)
	if batch == nil {
		b.free++
	}
	return batch
}

// send answers each call. If the database rejects the batch, it sends each half, and
// so on, until only the calls that are to blame fail.
func (b *batcher) send(batch []*ticket) {
	err := b.apply(column(batch, func(t *ticket) *call { return &t.call }))
	if len(batch) > 1 && rejected(err) {
		b.send(batch[:len(batch)/2])
		b.send(batch[len(batch)/2:])
		return
	}
	for _, t := range batch {
		t.sent <- err
	}
}
