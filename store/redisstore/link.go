package redisstore

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// rerouteDelay is the pause before a command is sent again while a cluster
// moves a slot or elects a master.
const rerouteDelay = 20 * time.Millisecond

// A link takes each command to the server that has its key.
type link struct {
	client  redis.UniversalClient
	cluster *redis.ClusterClient // the same client, if it is one
	batcher batcher
}

func newLink(client redis.UniversalClient, q quorum) *link {
	cluster, _ := client.(*redis.ClusterClient)
	return &link{client: client, cluster: cluster, batcher: batcher{quorum: q, lanes: map[node]lane{}}}
}

// send runs one command, whose record has the given size.
func (l *link) send(c call, size int, args ...any) reply {
	if l.cluster == nil {
		return l.sendTo(l.client, c, size, args)
	}
	// Each master gets batches of its own: one that hangs then delays no other,
	// and WAIT reaches the master that took the write.
	for {
		master, err := l.cluster.MasterForKey(c.deadline, c.key)
		if err != nil {
			l.cluster.ReloadState(c.deadline)
			return reply{err: err}
		}
		r := l.sendTo(master, c, size, args)
		if r.err == nil || fromRedis(r.err) && !misrouted(r.err) || errors.Is(r.err, store.ErrUnreadable) {
			return r
		}
		l.cluster.ReloadState(c.deadline)
		if !misrouted(r.err) {
			return r
		}
		if !c.confirm || l.batcher.quorum.replicas == 0 {
			return l.sendTo(l.cluster, c, bulky, args) // it follows redirections
		}
		select {
		case <-time.After(rerouteDelay):
		case <-c.deadline.Done():
			return r
		}
	}
}

func (l *link) sendTo(to node, c call, size int, args []any) reply {
	cmd := redis.NewStringCmd(c.deadline, args...)
	b := l.batcher.add(to, cmd, c, size)
	select {
	case <-b.done:
	case <-c.deadline.Done():
		return reply{err: context.Cause(c.deadline)}
	case <-c.ctx.Done():
		return reply{err: context.Cause(c.ctx)}
	}
	data, err := cmd.Bytes()
	if err != nil && redis.HasErrorPrefix(err, "WRONGTYPE") {
		err = fmt.Errorf("%w: it is not a Redis string", store.ErrUnreadable)
	}
	r := reply{data: data, err: err}
	if c.confirm {
		r.unconfirmed = b.unconfirmed
	}
	return r
}

// misrouted reports whether a cluster node declined a key that another has.
func misrouted(err error) bool {
	_, moved := redis.IsMovedError(err)
	_, ask := redis.IsAskError(err)
	return moved || ask || redis.IsReadOnlyError(err)
}
