package redisstore

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// replicaMemory is for how many seconds a replica is still waited for after it was last
// seen to keep up. In a failover the old master can go on taking writes, which are then
// lost, and all that shows it is a replica fewer. So this outlasts a failover of 45
// seconds by one look, and with two looks it stays under a minute.
const replicaMemory = 50

var (
	errReplica     = errors.New("this Redis is a replica, which takes no claims; connect to its master, or through Sentinel")
	errClusterNode = errors.New("this Redis is one node of a cluster, and lacks the other nodes' keys; " +
		"use a redis.ClusterClient, or set IsClusterMode in redis.UniversalOptions")
)

// A refusal says why a master must take no new key. Its claims change nothing.
type refusal string

func (r refusal) Error() string { return string(r) }

func (refusal) Is(target error) bool { return target == store.ErrFull }

// A sighting is what one look found at a master.
type sighting struct {
	refusal  error
	eviction string // the policy by which it evicts, if it does
	hidden   bool   // INFO does not say whether it keeps its records

	offset   int64   // of its stream to the replicas
	replicas int64   // that keep up
	awaited  int64   // replicas that must confirm a claim
	until    []int64 // as in the logbook

	logbook    string // the key's name
	logbookErr error
	serial     int64 // in the logbook, if the replicas confirmed it
	lost       bool  // the logbook had gone back
}

// A logbook is a key on each master, which every server updates at each look.
type logbook struct {
	// Serial counts the looks, so only a loss of data makes it smaller.
	Serial int64 `json:"serial"`
	// Until[i] is when claims stop waiting for more than i replicas, in seconds on
	// Redis's clock. From it, a server that starts during a failover learns of them.
	Until []int64 `json:"until,omitempty"`
	// Master is the node of a cluster whose replicas those are.
	Master string `json:"master,omitempty"`
}

// sight looks at a master. It changes nothing in the store.
func (s *Store) sight(ctx context.Context, m *master) (*sighting, error) {
	// Hosted services that hide CONFIG show INFO. If one hides that too, its items are empty.
	info := redis.NewInfoCmd(ctx, "info")
	if err := (trip{to: m.client}).exec(ctx, info); err != nil {
		return nil, err
	}
	version := info.Item("Server", "redis_version")
	major, _, _ := strings.Cut(version, ".")
	switch {
	case version != "" && number(major) < 7:
		return nil, fmt.Errorf("the store needs Redis 7.0 or later, and this is %s", version)
	case s.cluster == nil && info.Item("Cluster", "cluster_enabled") == "1":
		return nil, errClusterNode
	case info.Item("Replication", "role") == "slave":
		return nil, errReplica
	}

	now, before := s.settings(info), m.seen.Load()
	now.offset, now.replicas = number(info.Item("Replication", "master_repl_offset")), keepingUp(info, before.offset)
	clock := cmp.Or(number(info.Item("Server", "server_time_usec"))/1e6, time.Now().Unix())
	now.until = later(before.until, slices.Repeat([]int64{clock + replicaMemory}, int(now.replicas)))
	return now, s.keepLogbook(ctx, m, now, clock)
}

// settings judges whether a master keeps its records.
func (s *Store) settings(info *redis.InfoCmd) *sighting {
	policy, appendOnly := info.Item("Memory", "maxmemory_policy"), info.Item("Persistence", "aof_enabled")
	now := &sighting{hidden: policy == "" || appendOnly == "" && !s.cfg.AllowLoss}
	if policy != "noeviction" && info.Item("Memory", "maxmemory") != "0" {
		now.eviction = policy
	}
	switch {
	case now.eviction != "" && !s.cfg.AllowEviction:
		now.refusal = refusal("with maxmemory-policy " + policy + " Redis evicts records when it is full, and their requests run again; " +
			"set it to noeviction, or accept the risk with redisstore.Config{AllowEviction: true}")
	case appendOnly == "0" && !s.cfg.AllowLoss:
		now.refusal = refusal("this Redis has no append-only file, so a restart would run finished requests again; " +
			"run CONFIG SET appendonly yes, which keeps what it has, and from then on start it with --appendonly yes, or accept the risk with redisstore.Config{AllowLoss: true}")
	}
	return now
}

var replicaLine = regexp.MustCompile(`state=(\w+),offset=(\d+),lag=(\d+)`)

// keepingUp counts the replicas that have all that the master had at the last look,
// and have been heard from since. Redis itself lists one that hangs for another minute.
// One that INFO does not describe counts too.
func keepingUp(info *redis.InfoCmd, lastOffset int64) (n int64) {
	for i := range number(info.Item("Replication", "connected_slaves")) {
		replica := replicaLine.FindStringSubmatch(info.Item("Replication", fmt.Sprint("slave", i)))
		if replica == nil || replica[1] == "online" && number(replica[2]) >= lastOffset && time.Duration(number(replica[3]))*time.Second < lookEvery {
			n++
		}
	}
	return n
}

// keepLogbook completes a sighting with the master's logbook, and the logbook with it.
func (s *Store) keepLogbook(ctx context.Context, m *master, now *sighting, clock int64) error {
	now.logbook = s.logbookOf(ctx, m)
	var book logbook
	server := trip{to: m.client, patience: min(s.cfg.Timeout/2, time.Second)}
	err := server.update(ctx, now.logbook, func(held string) (string, error) {
		book = logbook{}
		_ = json.Unmarshal([]byte(held), &book) // a damaged one is as good as lost
		if book.Master == m.addr {
			now.until = later(now.until, book.Until)
		}
		// A time that is far ahead is of a clock that has been set back since.
		now.until = slices.DeleteFunc(now.until, func(t int64) bool { return t <= clock || t > clock+2*replicaMemory })
		now.awaited = max(int64(cmp.Or(s.cfg.WaitReplicas, len(now.until))), 0)
		server.replicas = now.awaited
		book = logbook{Serial: book.Serial + 1, Until: now.until, Master: m.addr}
		text, err := json.Marshal(book)
		return string(text), err
	})
	_, moved := redis.IsMovedError(err)
	switch {
	case err == nil || errors.Is(err, errUnconfirmed):
		sure, _ := s.serials.LoadOrStore(now.logbook, int64(0))
		if now.lost = book.Serial <= sure.(int64); err == nil {
			now.serial = book.Serial
		}
	case !fromRedis(err):
		return err
	case redis.IsReadOnlyError(err):
		return errReplica
	case moved && s.cluster == nil:
		return errClusterNode
	case !moved: // or else a hash tag in the prefix keeps all keys on another master
		now.logbookErr = err
	}
	return nil
}

// logbookOf finds a name that a cluster keeps on m. Its colon is in no record's name.
func (s *Store) logbookOf(ctx context.Context, m *master) string {
	const tags = 1 << 17 // which between them reach every slot
	tag := "{0}"
	for i := 1; i < tags && s.masterOf(ctx, tag) != m && ctx.Err() == nil; i++ {
		tag = "{" + strconv.Itoa(i) + "}"
	}
	return s.cfg.Prefix + ":logbook" + tag
}

// later returns the later of each pair of times, in a slice of its own.
func later(a, b []int64) []int64 {
	times := make([]int64, max(len(a), len(b)))
	copy(times, a)
	for i, t := range b {
		times[i] = max(times[i], t)
	}
	return times
}

// number is 0 for an item that INFO lacks.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}
