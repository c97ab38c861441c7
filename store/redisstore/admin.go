package redisstore

import (
	"bytes"
	"context"
	"fmt"

	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// Inspect returns the key's record, which may be Free, and changes nothing.
func (s *Store) Inspect(ctx context.Context, key store.Key) (store.Record, error) {
	c := s.begin(ctx, key)
	defer c.end()
	held, err := c.read()
	return held.Record, err
}

// Replace implements [store.Admin].
func (s *Store) Replace(ctx context.Context, key store.Key, seen, next store.Record) error {
	a := store.Attempt{Key: key, Owner: next.Owner, Fingerprint: next.Fingerprint, Expires: next.Expires}
	c := s.begin(ctx, key)
	defer c.end()
	switch next.State {
	case store.Done:
		c.setDone(a, next.Answer)
	case store.Free:
		c.setFreed(a)
	default:
		return fmt.Errorf("redisstore: a record can be replaced by one that is done or free, not %q", next.State)
	}
	if seen.State == store.Free {
		return store.ErrLost
	}
	return c.swap(seen, func(held record) bool { return len(held.head) > 0 && bytes.HasPrefix(c.data, held.head) })
}
