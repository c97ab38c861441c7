package redisstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// A command is one Redis command on one key. Commands are pooled, and their
// arguments point into them, so sending one allocates nothing.
type command struct {
	call
	entry
	args []any

	// cmder is one of the two below. go-redis reports a nil reply as an error, and
	// spends two dozen allocations on telling which; a raw reply spares them.
	cmder redis.Cmder
	raw   redis.RawCmd
	text  redis.StringCmd

	answered  chan struct{}
	abandoned bool // by its caller, so a batch may still be using it
}

var commands = sync.Pool{New: func() any { return &command{answered: make(chan struct{}, 1)} }}

func newCommand(c call, e entry) *command {
	cmd := commands.Get().(*command)
	cmd.call, cmd.entry = c, e
	return cmd
}

func (cmd *command) recycle() {
	if !cmd.abandoned {
		clear(cmd.args)
		*cmd = command{args: cmd.args[:0], answered: cmd.answered}
		commands.Put(cmd)
	}
}

// prepare readies the command to be sent, or to be sent again.
func (cmd *command) prepare(raw bool) {
	if raw {
		cmd.raw = *redis.NewRawCmd(cmd.deadline, cmd.args...)
		cmd.cmder = &cmd.raw
	} else {
		cmd.text = *redis.NewStringCmd(cmd.deadline, cmd.args...)
		cmd.cmder = &cmd.text
	}
}

// errNotPlain is a raw reply that go-redis must see, so that it can act on it.
var errNotPlain = errors.New("the reply is neither a string nor nil")

// await returns the command's reply. Its error is redis.Nil for a nil one.
func (cmd *command) await() ([]byte, error) {
	select {
	case <-cmd.answered:
	case <-cmd.deadline.Done():
		cmd.abandoned = true
		return nil, context.Cause(cmd.deadline)
	case <-cmd.ctx.Done():
		cmd.abandoned = true
		return nil, context.Cause(cmd.ctx)
	}
	switch err := cmd.cmder.Err(); {
	case err != nil && redis.HasErrorPrefix(err, "WRONGTYPE"):
		return nil, fmt.Errorf("%w: it is not a Redis string", store.ErrUnreadable)
	case err != nil:
		return nil, err
	case cmd.cmder == &cmd.text:
		return cmd.text.Bytes()
	}
	switch head, rest, _ := bytes.Cut(cmd.raw.Val(), crlf); {
	case string(head) == "_" || string(head) == "$-1": // in RESP3, and in RESP2
		return nil, redis.Nil
	case bytes.HasPrefix(head, []byte("$")):
		return bytes.TrimSuffix(rest, crlf), nil
	}
	return nil, errNotPlain
}

var crlf = []byte("\r\n")

// A payload is a record as a command's argument.
type payload []byte

func (p *payload) MarshalBinary() ([]byte, error) { return *p, nil }

// String is what the client's tracing hooks show in place of a stored answer.
func (*payload) String() string { return "(record)" }
