package pgstore

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/oapi-idempotency/oapi-idempotency/store"
)

func TestWhichCallsLeaveTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		left, answer := make(chan []store.Owner, 10), make(chan error)
		b := &batcher{free: 3, apply: func(batch []*call) error {
			left <- column(batch, func(c *call) store.Owner { return c.Owner })
			return <-answer
		}}
		ask := func(v verb, o store.Owner, size int) {
			c := &call{verb: v, Attempt: store.Attempt{Owner: o}, answer: make([]byte, size), deadline: time.Now().Add(time.Second)}
			go func() { _ = b.do(context.Background(), c) }()
			synctest.Wait()
		}
		expect := func(why string, want ...store.Owner) {
			synctest.Wait()
			select {
			case batch := <-left:
				assert.Equal(t, want, batch, why)
			default:
				assert.Empty(t, want, why)
			}
		}

		ask(claim, 1, 0)
		expect("a lone call", 1)
		ask(claim, 2, 0)
		expect("a second one", 2)
		ask(claim, 3, 0)
		expect("two are on their way")
		ask(renew, 4, 0)
		expect("as many wait", 4, 3)

		ask(claim, 5, 0)
		time.Sleep(2 * time.Second)
		ask(claim, 6, 0)
		ask(settle, 7, maxBatchBytes+1)
		ask(settle, 8, 1)
		expect("no connection is free")
		answer <- nil
		expect("a large answer goes alone", 7)
		answer <- nil
		answer <- nil
		expect("one was given up", 8, 6)
		close(answer)
	})
}
