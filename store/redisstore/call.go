package redisstore

import (
	"bytes"
	"context"
	"encoding/base64"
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
}

func (s *Store) call(ctx context.Context, key store.Key) call {
	name := base64.RawURLEncoding.AppendEncode(append(make([]byte, 0, 64), s.prefix...), key[:])
	return call{link: s.link, ctx: ctx, deadline: s.deadlines.next(), key: string(name)}
}

// setIfAbsent writes e and returns a zero record, or returns the record that is
// in the way.
func (c call) setIfAbsent(e entry) (record, error) {
	cmd := newCommand(c, e)
	cmd.args = append(cmd.args, "set", &cmd.key, &cmd.data, "nx", "get", "px", &cmd.life)
	switch reply, err := c.link.send(cmd, true); {
	case err == nil:
		return decode(reply)
	case errors.Is(err, redis.Nil):
		return record{}, nil
	case !redis.IsOOMError(err):
		return record{}, err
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
	reply, err := c.eval(readScript, entry{}, nil)
	if errors.Is(err, redis.Nil) {
		return record{Record: store.Record{State: store.Free}}, nil
	} else if err != nil {
		return record{}, err
	}
	pttl, data, _ := bytes.Cut(reply, []byte(" "))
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
	return written(c.eval(s, e, nil))
}

// swap puts e in place of exactly the record that was seen.
func (c call) swap(seen record, e entry) error {
	return written(c.eval(swapScript, e, seen.data))
}

func written(reply []byte, err error) error {
	if err == nil && string(reply) == "0" {
		return store.ErrLost
	}
	return err
}

func (c call) eval(s *script, e entry, seen []byte) ([]byte, error) {
	send := func(invocation []any) ([]byte, error) {
		cmd := newCommand(c, e)
		cmd.args = append(append(cmd.args, invocation...), &cmd.key, &cmd.data, &cmd.life)
		if seen != nil {
			cmd.args = append(cmd.args, seen)
		}
		return c.link.send(cmd, false)
	}
	reply, err := send(s.byHash)
	if err != nil && redis.HasErrorPrefix(err, "NOSCRIPT") {
		return send(s.bySource)
	}
	return reply, err
}
