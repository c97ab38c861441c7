package redisstore

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// An op is what is to be done with a key.
type op string

const (
	opClaim op = "claim" // write if there is no record, and else show it

	// The rest take records.lua.

	opGet    op = "get"    // show the record, with its PTTL
	opRenew  op = "renew"  // replace the owner's running record, or none
	opSettle op = "settle" // replace the owner's record, a freed one, or none
)

// opSwap replaces the very record that was seen.
func opSwap(seen record) op { return op(seen.head) }

// A call is the work of one method of the store: a few ops on one key, within one
// timeout. Those that write, write its entry.
type call struct {
	master   *master
	ctx      context.Context
	deadline time.Time
	key      string
	entry
	failed bool // so whatever was sending an op may still have the call

	op       op
	priority priority
	replied  chan error  // has room for the reply's
	timer    *time.Timer // runs only while the caller waits
	reply
}

// A reply is what an op did or found.
type reply struct {
	written bool
	bound   bool // Redis showed a record
	held    []byte
	left    int64 // the key's PTTL
	err     error
}

func newCall() *call { return &call{replied: make(chan error, 1), timer: time.NewTimer(math.MaxInt64)} }

func (s *Store) begin(ctx context.Context, key store.Key) *call {
	c := s.spare.Get().(*call)
	c.key = string(base64.RawURLEncoding.AppendEncode(append(make([]byte, 0, 64), s.cfg.Prefix...), key[:]))
	c.master, c.ctx, c.deadline = s.masterOf(ctx, c.key), ctx, time.Now().Add(s.cfg.Timeout)
	return c
}

func (c *call) end() {
	if s := c.master.store; !c.failed && cap(c.data) < bulky {
		*c = call{entry: entry{data: c.data[:0]}, replied: c.replied, timer: c.timer}
		s.spare.Put(c)
	}
}

var errNoMemory = fmt.Errorf("%w: Redis is at its maxmemory", store.ErrFull)

// do carries out one op, whose reply is in c unless there is an error.
func (c *call) do(lane *batcher, op op, p priority) error {
	c.op, c.priority, c.reply = op, p, reply{}
	err := lane.do(c)
	c.failed = c.failed || err != nil
	switch cluster := c.master.store.cluster; {
	case err == nil:
	case redis.HasErrorPrefix(err, "WRONGTYPE"):
		return fmt.Errorf("%w: it is not a Redis string", store.ErrUnreadable)
	case redis.HasErrorPrefix(err, "OOM"):
		return errNoMemory
	case cluster != nil && masterMayHaveChanged(err):
		cluster.ReloadState(c.ctx)
	}
	return err
}

// claim writes the entry, or returns the record that is in the way.
func (c *call) claim(p priority) (record, error) {
	err := c.master.seen.Load().refusal
	if err == nil {
		if err = c.do(c.master.small, opClaim, p); err == nil {
			return c.found()
		} else if !errors.Is(err, errNoMemory) && !redis.IsNoReplicasError(err) && !redis.HasErrorPrefix(err, "MISCONF") {
			return record{}, err
		}
	}
	// The master takes no new key, but bound ones still get their answers.
	if held, readErr := c.read(); readErr != nil || held.State != store.Free {
		return held, readErr
	}
	return record{}, err
}

// found decodes the reply's record.
func (c *call) found() (record, error) {
	if !c.bound {
		return absent, nil
	}
	return decode(c.held)
}

// read returns the key's record.
func (c *call) read() (record, error) {
	if err := c.do(c.master.small, opGet, other); err != nil {
		return record{}, err
	}
	held, err := c.found()
	if err != nil || held.State != store.Running || c.left > held.leaseMark {
		return held, err
	}
	if c.left < 0 {
		return record{}, fmt.Errorf("%w: it has no expiry", store.ErrUnreadable)
	}
	held.State = store.Abandoned
	return held, nil
}

// write returns ErrLost if the record is not one that op replaces.
func (c *call) write(op op, p priority) error {
	if len(c.data) >= bulky {
		return c.unlessLost(c.do(c.master.large, op, p))
	}
	return c.unlessLost(c.do(c.master.small, op, p))
}

func (c *call) unlessLost(err error) error {
	if err == nil && !c.written {
		return store.ErrLost
	}
	return err
}

// swap puts the entry in place of a record with the Owner and the State of seen. It also
// succeeds if the record is the wanted one already, as after a lost reply.
func (c *call) swap(seen store.Record, wanted func(record) bool) error {
	for {
		held, err := c.read()
		switch {
		case err != nil:
			return err
		case held.State == seen.State && held.Owner == seen.Owner:
		case wanted(held):
			return nil
		default:
			return store.ErrLost
		}
		if err := c.write(opSwap(held), other); !errors.Is(err, store.ErrLost) {
			return err
		}
	}
}

// confirm waits until the replicas have the claim, if any must. It writes the
// record again, as WAIT vouches only for its own connection's writes. Had WAIT
// gone with the claim instead, a slow replica would hold up replays too.
func (c *call) confirm() error {
	const pause = 20 * time.Millisecond
	if c.master.seen.Load().awaited == 0 {
		return nil
	}
	for s := c.master.store; ; c.master = s.masterOf(c.ctx, c.key) {
		err := c.do(c.master.confirmed, opRenew, other)
		if err == nil || s.cluster == nil || !masterMayHaveChanged(err) || c.ctx.Err() != nil || time.Until(c.deadline) < 2*pause {
			return c.unlessLost(err)
		}
		// It went straight to one node, so the cluster's client has followed no redirection.
		time.Sleep(pause)
	}
}

// masterMayHaveChanged reports whether an op failed for want of the right master.
func masterMayHaveChanged(err error) bool {
	if !fromRedis(err) {
		return !errors.Is(err, errUnconfirmed) && !errors.Is(err, errShed) && !errors.Is(err, redis.ErrClosed)
	}
	_, moved := redis.IsMovedError(err)
	_, ask := redis.IsAskError(err)
	return moved || ask || redis.IsReadOnlyError(err) || redis.IsClusterDownError(err)
}
