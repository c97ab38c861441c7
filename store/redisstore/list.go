package redisstore

import (
	"context"
	"encoding/base64"
	"errors"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/oapi-idempotency/oapi-idempotency/store"
)

const (
	// pageSize is about how many of Redis's keys one step of a list goes through.
	pageSize = 500
	// skimSize is that of a record with no answer. A list fetches one byte more.
	skimSize = headSize + checksumSize
)

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

// List implements [store.Admin]. It takes SCAN and GETRANGE, which a server's
// Redis user need not have. Answers stay in Redis, so damage to one shows only
// to [Store.Inspect].
func (s *Store) List(ctx context.Context, states ...store.State) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		masters, err := s.listMasters(ctx, s.cfg.Timeout)
		if err != nil {
			yield(store.Entry{}, err)
		}
		for _, m := range masters {
			for sc := (scan{master: m}); !sc.ended; {
				for _, f := range sc.turn(ctx) {
					wanted := f.err != nil || f.State != store.Free && (len(states) == 0 || slices.Contains(states, f.State))
					if wanted && !yield(f.Entry, f.err) || f.err != nil && !errors.Is(f.err, store.ErrUnreadable) {
						return
					}
				}
			}
		}
	}
}

// A finding is a key with its record, or with why that is not known.
type finding struct {
	store.Entry
	err error
}

// A scan goes through the keys of a master.
type scan struct {
	*master
	runID  string // of the Redis process for which cursor has a meaning
	cursor uint64
	ended  bool
}

// turn returns the next page.
func (sc *scan) turn(ctx context.Context) []finding {
	page, err := sc.skim(ctx)
	if err != nil {
		return []finding{{err: err}}
	}
	var reads sync.WaitGroup // which share a batch
	for i := range page {
		if f := &page[i]; f.State == store.Running {
			reads.Go(func() {
				f.Record, f.err = sc.store.Inspect(ctx, f.Key)
				f.Answer = nil
			})
		}
	}
	reads.Wait()
	return page
}

// skim returns the next page, with what the start of each record says. Those that it
// gives as Running need a closer look.
func (sc *scan) skim(ctx context.Context) (page []finding, _ error) {
	cfg, server := sc.store.cfg, trip{to: sc.client}
	ctx, cancel := context.WithTimeout(ctx, cfg.Timeout)
	defer cancel()
	pattern := globEscaper.Replace(cfg.Prefix) + strings.Repeat("?", len(store.Key{}.String()))
	step := redis.NewScanCmd(ctx, nil, "scan", sc.cursor, "match", pattern, "count", pageSize)
	if err := server.do(ctx, step); err != nil {
		return nil, err
	}
	names, cursor := step.Val()
	var starts []redis.Cmder
	for _, name := range names {
		if hash, err := base64.RawURLEncoding.Strict().DecodeString(name[len(cfg.Prefix):]); err == nil && len(hash) == len(store.Key{}) {
			page = append(page, finding{Entry: store.Entry{Key: store.Key(hash)}})
			starts = append(starts, redis.NewStringCmd(ctx, "getrange", name, 0, skimSize))
		}
	}
	info := redis.NewInfoCmd(ctx, "info", "server")
	if err := server.exec(ctx, append(starts, info)...); err != nil {
		return nil, err
	}
	runID := info.Item("Server", "run_id")
	if sc.cursor != 0 && runID != sc.runID {
		return nil, errors.New("the list may lack keys, as Redis restarted or failed over meanwhile")
	}
	sc.runID, sc.cursor, sc.ended = runID, cursor, cursor == 0
	for i := range page {
		page[i].Record, page[i].err = skimmed(starts[i].(*redis.StringCmd).Bytes())
	}
	return page, nil
}

// skimmed reads the start of a record.
func skimmed(data []byte, err error) (store.Record, error) {
	switch {
	case redis.IsPermissionError(err):
		return store.Record{}, err
	case err != nil || len(data) == 0: // it has moved or gone, or is no string
		return store.Record{State: store.Running}, nil
	}
	held, err := decodeHead(data)
	if len(data) <= skimSize || held.State == store.Free {
		held, err = decode(data)
	}
	held.Answer = nil
	return held.Record, err
}
