package pgstore

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// Enrol implements [store.Registry]. The titles are in the row whose key is empty.
func (s *Store) Enrol(ctx context.Context, title string, known []string) error {
	ctx, cancel := context.WithTimeout(ctx, max(s.timeout, setupTimeout))
	defer cancel()
	var held []byte
	for titles := []string(nil); ; {
		wanted, _ := json.Marshal(append(titles, title)) // strings never fail
		err := s.table.query(ctx, func(rows pgx.Rows) {
			if rows.Next() {
				_ = rows.Scan(&held) // query reports an error
			}
		}, s.table.sql["enrol"], held, wanted)
		if locked(err) {
			continue
		}
		if err == nil {
			err = json.Unmarshal(held, &titles)
		}
		switch {
		case err != nil:
			return fmt.Errorf("pgstore: the titles of the API in %s: %w", s.table.name, err)
		case bytes.Equal(held, wanted) || slices.Contains(titles, title):
			return nil
		case !slices.ContainsFunc(titles, func(t string) bool { return slices.Contains(known, t) }):
			return &store.OtherAPIError{Titles: titles, Setting: "pgstore.Config.Table"}
		}
	}
}
