package pgstore

import (
	"context"
	"time"

	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// A call writes a key's row, or reads what stands in the way of that.
type call struct {
	verb verb
	// These are the row that it writes.
	store.Attempt
	state  store.State
	answer []byte
	// over is the record that it expects to replace. If that is zero, it expects what is
	// usual: its own running attempt, or no record.
	over version
	// room, unless it is zero, makes it a read. It is the largest answer that may come back.
	room     int
	deadline time.Time

	// These are set while it is in a queue or a batch.
	waiting context.Context
	sent    chan error

	result
}

// A version is all of a record that decides who may replace it.
type version struct {
	owner store.Owner
	state store.State
}

// A result is what became of a call.
type result struct {
	written bool
	// held is the record that was read. It is zero if there is none, and lacks its
	// answer if answerSize is more than the call's room.
	held       store.Record
	answerSize int
	unreadable error
}

// A verb says which records a call may replace.
type verb int

const (
	claim verb = iota
	renew
	settle
	replace
)

// mayReplace reports whether the call may write over a record.
func (c *call) mayReplace(held version) bool {
	switch {
	case held == version{}:
		return c.verb != replace
	case held == c.over:
		return true
	case held.state == store.Free && (c.verb == claim || c.verb == settle):
		// So a key that was released goes only to a claim that has read it since. One
		// that was delayed on its way, and given up, never has.
		return true
	case held.owner != c.Owner:
		return false
	}
	// A call that is repeated writes again, as only a commit waits for the standbys.
	return c.verb == settle || held.state == c.state || held.state == store.Abandoned && c.state == store.Running
}

// freedLife is how long a freed key keeps a row, against a claim or a renewal that
// is still on its way. TCP on Linux stops retransmitting after about as long.
const freedLife = 15 * time.Minute

func (v verb) running(a store.Attempt) *call {
	return &call{verb: v, Attempt: a, state: store.Running}
}

func (v verb) done(a store.Attempt, answer []byte) *call {
	if time.Until(a.Expires) <= 0 {
		return v.freed(a)
	}
	a.Lease, a.Origin = 0, store.Origin{}
	return &call{verb: v, Attempt: a, state: store.Done, answer: answer}
}

func (v verb) freed(a store.Attempt) *call {
	return &call{verb: v, Attempt: store.Attempt{Key: a.Key, Owner: a.Owner, Expires: time.Now().Add(freedLife)}, state: store.Free}
}
