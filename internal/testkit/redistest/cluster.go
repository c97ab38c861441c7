package redistest

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/oapi-idempotency/oapi-idempotency/internal/testkit/daemon"
)

const shards, slots = 3, 16384

// A Cluster is three masters, each with a third of the slots and a replica. Its
// failovers take the shards in turn, from the first.
type Cluster struct {
	Shards [shards]Shard

	failovers int
}

// LaunchCluster starts a cluster that keeps its files under dir. Each node gets
// args. The caller must Kill it.
func LaunchCluster(ctx context.Context, dir string, args ...string) (*Cluster, error) {
	c := new(Cluster)
	if err := c.launch(ctx, dir, slices.Concat(promptSync, args)); err != nil {
		c.Kill()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) launch(ctx context.Context, dir string, args []string) error {
	for i := range 2 * shards {
		if err := c.addNode(ctx, &c.Shards[i%shards], dir, args); err != nil {
			return err
		}
	}
	for i, shard := range c.Shards {
		master, replica := shard[0], shard[1]
		if err := master.Do(ctx, "cluster", "addslotsrange", i*slots/shards, (i+1)*slots/shards-1).Err(); err != nil {
			return err
		}
		id := master.Do(ctx, "cluster", "myid").Val()
		if err := await(ctx, "a replica to know its master", func() bool { return replica.shows(ctx, "OK", "cluster", "replicate", id) }); err != nil {
			return err
		}
	}
	return c.awaitWhole(ctx)
}

func (c *Cluster) addNode(ctx context.Context, shard *Shard, dir string, args []string) error {
	bus, err := daemon.FreePort()
	if err != nil {
		return err
	}
	others := c.Nodes()
	node, err := shard.add(dir, "cluster-enabled yes\ncluster-node-timeout 2000\ncluster-require-full-coverage no\n"+
		"cluster-replica-validity-factor 0\ncluster-port "+strconv.Itoa(bus), args...)
	if err != nil {
		return err
	}
	if err := node.Do(ctx, "cluster", "set-config-epoch", len(others)+1).Err(); err != nil {
		return err
	}
	for _, other := range others {
		if err := other.Do(ctx, "cluster", "meet", "127.0.0.1", node.port(), bus).Err(); err != nil {
			return err
		}
	}
	return nil
}

// Options implements [Deployment].
func (c *Cluster) Options() *redis.UniversalOptions {
	return &redis.UniversalOptions{Addrs: Shard(c.Nodes()).addrs()}
}

// Nodes implements [Deployment].
func (c *Cluster) Nodes() []*Process { return slices.Concat(c.Shards[:]...) }

// Failover implements [Deployment], with CLUSTER FAILOVER.
func (c *Cluster) Failover(ctx context.Context) error {
	old, replica, err := c.next(ctx)
	if err != nil {
		return err
	}
	if err := replica.Do(ctx, "cluster", "failover").Err(); err != nil {
		return err
	}
	if err := await(ctx, "the master to step down", func() bool { return old.shows(ctx, "role:slave", "info", "replication") }); err != nil {
		return err
	}
	return c.awaitWhole(ctx)
}

// Crash implements [Deployment].
func (c *Cluster) Crash(ctx context.Context) error {
	old, replica, err := c.next(ctx)
	if err != nil {
		return err
	}
	old.Kill()
	if _, err := (Shard{replica}).Master(ctx); err != nil {
		return err
	}
	if err := old.Restart(); err != nil {
		return err
	}
	return c.awaitWhole(ctx)
}

// next returns the servers of the shard whose turn it is to fail over.
func (c *Cluster) next(ctx context.Context) (master, replica *Process, _ error) {
	shard := c.Shards[c.failovers%shards]
	c.failovers++
	master, err := shard.Master(ctx)
	return master, shard.without(master)[0], err
}

// awaitWhole waits until the cluster is ready for a failover.
func (c *Cluster) awaitWhole(ctx context.Context) error {
	for _, shard := range c.Shards {
		if err := shard.awaitSync(ctx); err != nil {
			return err
		}
	}
	return await(ctx, "the nodes to agree", func() bool {
		return !slices.ContainsFunc(c.Nodes(), func(p *Process) bool { return !p.seesWholeCluster(ctx) })
	})
}

func (p *Process) seesWholeCluster(ctx context.Context) bool {
	nodes := fmt.Sprint(p.Do(ctx, "cluster", "nodes").Val())
	return strings.Count(nodes, "slave") == shards && !strings.Contains(nodes, "fail") &&
		p.shows(ctx, "cluster_state:ok\r\ncluster_slots_assigned:16384", "cluster", "info")
}

// Kill implements [Deployment].
func (c *Cluster) Kill() { Shard(c.Nodes()).kill() }
