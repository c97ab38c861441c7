package redisstore

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"
)

// deadlines hands out the contexts that bound calls to the store. Calls that
// start at about the same time share one, so a call costs no timer of its own;
// each gets between 90% and all of the timeout.
type deadlines struct {
	timeout time.Duration
	current atomic.Pointer[sharedDeadline]
}

type sharedDeadline struct {
	ctx    context.Context
	cancel context.CancelFunc // not called: nobody knows who still uses ctx
	made   time.Time
}

func (d *deadlines) next() context.Context {
	shared := d.current.Load()
	if shared == nil || time.Since(shared.made) > d.timeout/10 {
		shared = &sharedDeadline{made: time.Now()}
		cause := fmt.Errorf("no answer from Redis within %v", d.timeout)
		shared.ctx, shared.cancel = context.WithTimeoutCause(context.Background(), d.timeout, cause)
		d.current.Store(shared)
	}
	return shared.ctx
}
