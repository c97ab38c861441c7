package redisstore

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// Enrol implements [store.Registry]. If Redis loses the titles, the store puts them
// back within seconds.
func (s *Store) Enrol(ctx context.Context, title string, known []string) error {
	return s.enrol(ctx, []string{title}, known)
}

func (s *Store) restoreTitles(ctx context.Context) {
	s.mu.Lock()
	titles := s.titles
	s.mu.Unlock()
	if len(titles) == 0 {
		return
	}
	if other, ok := errors.AsType[*store.OtherAPIError](s.enrol(ctx, titles, nil)); ok {
		s.cfg.Logger.Error("idempotency: a second API has moved in, and the two may get each other's answers", "error", other)
	}
}

// enrol adds titles to the list in Redis, and remembers all that that has.
func (s *Store) enrol(ctx context.Context, titles, known []string) error {
	ctx, cancel := context.WithTimeout(ctx, max(slowTimeout, s.cfg.Timeout))
	defer cancel()
	var all []string
	key, server := s.cfg.Prefix+":titles", trip{to: s.client}
	err := server.update(ctx, key, func(held string) (string, error) {
		var had []string
		if held != "" && json.Unmarshal([]byte(held), &had) != nil {
			return "", fmt.Errorf("the Redis key %q is not a JSON list of titles", key)
		}
		if len(had) > 0 && !slices.ContainsFunc(slices.Concat(titles, known), func(t string) bool { return slices.Contains(had, t) }) {
			return "", &store.OtherAPIError{Titles: had, Setting: "redisstore.Config.Prefix"}
		}
		all = union(had, titles)
		text, err := json.Marshal(all)
		return string(text), err
	})
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.titles = union(s.titles, all)
	}
	return err
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}
