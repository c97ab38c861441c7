package redisstore

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
	"weak"
)

// lookEvery is how often the store looks at its masters.
const lookEvery = 4 * time.Second

// MayEvict implements [store.Evicter].
func (s *Store) MayEvict() bool { return s.evicts.Load() }

// Losses implements [store.LossCounter]. It counts each master of a cluster by itself.
// A restore that undoes less than the 4 seconds between two looks may go unnoticed.
func (s *Store) Losses() int64 { return s.losses.Load() }

// watch has a store look again and again, until it is collected. Between looks that
// takes a timer, and no goroutine.
func watch(watched weak.Pointer[Store], pause time.Duration) {
	time.AfterFunc(pause, func() {
		if s, began := watched.Value(), time.Now(); s != nil {
			_, _ = s.look(context.Background(), slowTimeout) // the store's callers hear of a master that is away
			s.restoreTitles(context.Background())
			watch(watched, lookEvery-time.Since(began))
		}
	})
}

// look brings what the store knows of each master up to date, and returns that. One
// that cannot be seen stays as it was.
func (s *Store) look(ctx context.Context, timeout time.Duration) ([]*sighting, error) {
	s.quick.Store(nil)
	masters, err := s.listMasters(ctx, timeout)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	seen, errs := make([]*sighting, len(masters)), make([]error, len(masters))
	var looks sync.WaitGroup
	for i, m := range masters {
		looks.Go(func() {
			var now *sighting
			if now, errs[i] = s.sight(ctx, m); errs[i] == nil {
				s.report(m, m.seen.Swap(now), now)
			}
			seen[i] = m.seen.Load()
		})
	}
	looks.Wait()

	var most int64
	for _, master := range seen {
		most = max(most, master.awaited)
	}
	s.mostReplicas.Store(most)
	s.evicts.Store(slices.ContainsFunc(seen, func(master *sighting) bool { return master.eviction != "" }))
	for node, m := range s.masters.Range {
		if !slices.Contains(masters, m.(*master)) {
			s.masters.Delete(node)
		}
	}
	return seen, errors.Join(errs...)
}

// report counts a loss, and logs what has changed.
func (s *Store) report(m *master, before, now *sighting) {
	log := s.cfg.Logger
	if m.addr != "" {
		log = log.With("master", m.addr)
	}
	if now.lost {
		log.Error("idempotency: Redis has lost records, as in a flush or a restore; their requests will run again if they are retried")
		s.losses.Add(1)
	}
	if now.lost || now.serial > 0 {
		s.serials.Store(now.logbook, now.serial)
	}
	switch {
	case !s.started:
	case now.refusal != nil && !errors.Is(before.refusal, now.refusal):
		log.Error("idempotency: new keys are refused", "error", now.refusal)
	case now.refusal == nil && before.refusal != nil:
		log.Info("idempotency: Redis is mended, and takes new keys again")
	}
	if s.cfg.AllowEviction && now.eviction != "" && before.eviction == "" {
		log.Warn("idempotency: Redis may evict records, and their requests would run again", "maxmemory-policy", now.eviction)
	}
	if now.awaited < before.awaited {
		log.Warn("idempotency: claims now wait for fewer replicas", "replicas", now.awaited)
	}
}
