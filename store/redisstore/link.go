package redisstore

import (
	"errors"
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
	batcher *batcher
}

func newLink(client redis.UniversalClient, q quorum) *link {
	cluster, _ := client.(*redis.ClusterClient)
	return &link{client: client, cluster: cluster, batcher: newBatcher(q)}
}

// send runs cmd and recycles it. With raw, a nil reply is cheap.
func (l *link) send(cmd *command, raw bool) ([]byte, error) {
	defer cmd.recycle()
	if l.cluster == nil {
		return l.sendTo(l.client, cmd, raw)
	}
	// Each master gets batches of its own: one that hangs then delays no other,
	// and WAIT reaches the master that took the write.
	for {
		master, err := l.cluster.MasterForKey(cmd.deadline, cmd.key)
		if err != nil {
			l.cluster.ReloadState(cmd.deadline)
			return nil, err
		}
		reply, err := l.sendTo(master, cmd, raw)
		if err == nil || fromRedis(err) && !misrouted(err) || errors.Is(err, store.ErrUnreadable) {
			return reply, err
		}
		l.cluster.ReloadState(cmd.deadline)
		if !misrouted(err) {
			return nil, err
		}
		if l.batcher.quorum.replicas == 0 {
			cmd.prepare(false)
			l.batcher.addAlone(l.cluster, cmd) // which follows redirections, as WAIT cannot
			return cmd.await()
		}
		select {
		case <-time.After(rerouteDelay):
		case <-cmd.deadline.Done():
			return nil, err
		}
	}
}

func (l *link) sendTo(to node, cmd *command, raw bool) ([]byte, error) {
	cmd.prepare(raw)
	l.batcher.add(to, cmd)
	reply, err := cmd.await()
	if errors.Is(err, errNotPlain) {
		return l.sendTo(to, cmd, false)
	}
	return reply, err
}

// misrouted reports whether a cluster node declined a key that another has.
func misrouted(err error) bool {
	if errors.Is(err, redis.Nil) {
		return false // without the cost of the checks below
	}
	_, moved := redis.IsMovedError(err)
	_, ask := redis.IsAskError(err)
	return moved || ask || redis.IsReadOnlyError(err)
}
