package redisstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// A call is one call to the store: a few commands on one key, with one deadline.
type call struct {
	link     *link
	ctx      context.Context
	deadline context.Context
	key      string
	confirm  bool // its writes count only once the replicas have them
}

func (s *Store) call(ctx context.Context, key store.Key) call {
	return call{link: s.link, ctx: ctx, deadline: s.deadlines.next(), key: s.prefix + key.String()}
}

// setIfAbsent writes e and returns a zero record, or returns the record that is
// in the way.
func (c call) setIfAbsent(e entry) (record, error) {
	r := c.link.send(c, len(e.data), "set", c.key, e.data, "nx", "get", "px", e.life)
	switch {
	case errors.Is(r.err, redis.Nil):
		return record{}, r.unconfirmed
	case r.err == nil:
		return decode(r.data)
	case !redis.IsOOMError(r.err):
		return record{}, r.err
	}
	// A full Redis refuses every SET, but bound keys still get their answers.
	held, err := c.read()
	if err == nil && held.State == store.Free {
		err = fmt.Errorf("%w: Redis is at its maxmemory", store.ErrFull)
	}
	return held, err
}

// read returns the key's record, telling Abandoned from Running.
func (c call) read() (record, error) {
	c.confirm = false
	r := c.eval(readScript, 0)
	if errors.Is(r.err, redis.Nil) {
		return record{Record: store.Record{State: store.Free}}, nil
	} else if r.err != nil {
		return record{}, r.err
	}
	pttl, data, _ := bytes.Cut(r.data, []byte(" "))
	held, err := decode(data)
	if err != nil || held.State != store.Running {
		return held, err
	}
	left, err := strconv.ParseInt(string(pttl), 10, 64)
	if err != nil || left < 0 {
		return record{}, fmt.Errorf("%w: it has no expiry", store.ErrUnreadable)
	}
	if left <= held.leaseMark {
		held.State = store.Abandoned
	}
	return held, nil
}

// write runs a script that puts e in place or refuses to.
func (c call) write(s *script, e entry) error {
	return c.eval(s, len(e.data), e.data, e.life).written()
}

// swap puts e in place of exactly the record that was seen.
func (c call) swap(seen record, e entry) error {
	return c.eval(swapScript, len(e.data), e.data, e.life, seen.data).written()
}

func (c call) eval(s *script, size int, args ...any) reply {
	r := c.link.send(c, size, append([]any{"evalsha", s.sha, 1, c.key}, args...)...)
	if redis.HasErrorPrefix(r.err, "NOSCRIPT") {
		r = c.link.send(c, size, append([]any{"eval", s.source, 1, c.key}, args...)...)
	}
	return r
}

// A reply is what Redis said to one command.
type reply struct {
	data []byte
	err  error
	// unconfirmed is set if the command asked for replicas and did not get them.
	unconfirmed error
}

// written reads the reply of a script that writes.
func (r reply) written() error {
	switch {
	case r.err != nil:
		return r.err
	case string(r.data) == "0":
		return store.ErrLost
	}
	return r.unconfirmed
}
