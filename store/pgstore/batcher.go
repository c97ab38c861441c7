package pgstore

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"
)

const (
	maxBatchCalls = 128
	// maxBatchBytes keeps large answers from holding up a renewal. Only a call that
	// travels alone passes it.
	maxBatchBytes = 512 << 10
	// patience is how long calls wait for company while a connection is free, since those
	// that are on their way may have stalled.
	patience = 20 * time.Millisecond
)

// A batcher lets concurrent calls share a statement and a commit. Those that wait leave
// together, as soon as a connection is free and they are as many as are on their way. So
// two callers never wait for each other, and many settle into two batches that take turns.
type batcher struct {
	// apply makes the calls, and fills in their results.
	apply func([]*call) error

	mu   sync.Mutex
	free int       // connections
	away int       // calls
	due  time.Time // when patience ends, if calls are being held back
	// Calls wait in the order of their urgency: first those that keep a lease or an
	// answer from being lost, and then new requests.
	urgent, others []*call
}

// do makes the call, or gives up on it at its deadline or when ctx ends. A call that
// was given up may still be in use.
func (b *batcher) do(ctx context.Context, c *call) error {
	b.mu.Lock()
	// A lone call is spared the waking of another goroutine, unless its caller may
	// leave, which would break the connection.
	if b.free > 0 && b.away <= 1 && ctx.Done() == nil {
		b.free, b.away = b.free-1, b.away+1
		b.mu.Unlock()
		defer b.dispatch(1)
		return b.apply([]*call{c})
	}
	ctx, cancel := context.WithDeadline(ctx, c.deadline)
	defer cancel()
	c.waiting, c.sent = ctx, make(chan error, 1)
	if c.verb == renew || c.verb == settle {
		b.urgent = append(b.urgent, c)
	} else {
		b.others = append(b.others, c)
	}
	b.mu.Unlock()
	b.dispatch(0)
	select {
	case err := <-c.sent:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// dispatch sends batches in the background, for as long as there is a next one.
func (b *batcher) dispatch(returned int) {
	if batch := b.next(returned); batch != nil {
		go func() {
			for ; batch != nil; batch = b.next(len(batch)) {
				b.send(batch)
				runtime.Gosched() // so that those who were just answered can join the next
			}
		}()
	}
}

// next notes that a batch of so many calls, if any, has returned, and takes one that is due.
func (b *batcher) next(returned int) (batch []*call) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.free, b.away = b.free+min(returned, 1), b.away-returned
	switch waiting := len(b.urgent) + len(b.others); {
	case b.free == 0 || waiting == 0:
		return nil
	case waiting >= b.away:
	case b.due.IsZero():
		b.due = time.Now().Add(patience)
		time.AfterFunc(patience, func() { b.dispatch(0) })
		return nil
	case time.Now().Before(b.due):
		return nil
	}
	b.due = time.Time{}
	bytes := 0
	leaves := func(c *call) bool {
		if c.waiting.Err() != nil {
			return true
		}
		bytes += len(c.answer) + len(c.Origin.RequestID) + c.room
		fits := batch == nil || len(batch) < maxBatchCalls && bytes <= maxBatchBytes
		if fits {
			batch = append(batch, c)
		}
		return fits
	}
	b.urgent = slices.DeleteFunc(b.urgent, leaves)
	b.others = slices.DeleteFunc(b.others, leaves)
	b.free, b.away = b.free-min(len(batch), 1), b.away+len(batch)
	return batch
}

// send answers each call. If the database rejects the batch, it sends each half, and
// so on, until only the calls that are to blame fail.
func (b *batcher) send(batch []*call) {
	err := b.apply(batch)
	if len(batch) > 1 && rejected(err) {
		b.send(batch[:len(batch)/2])
		b.send(batch[len(batch)/2:])
		return
	}
	for _, c := range batch {
		c.sent <- err
	}
}
