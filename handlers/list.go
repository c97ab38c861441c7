package handlers

import (
	"cmp"
	"context"
	"math"
	"strconv"
)

// paging is the parameters of every list operation.
type paging struct {
	Limit  *int
	Cursor *string
}

// A listing says how to read one table as items of type T.
type listing[T any] struct {
	// query selects seq and then the columns of fields, for the owner that is its
	// one parameter. It ends in its WHERE clause.
	query  string
	fields func(*T) []any
}

// page returns one page of owner's items, newest first, and the cursor of the
// next page if there is one. A cursor is the seq of the last item seen, so it
// stays valid while rows come and go.
func (l listing[T]) page(ctx context.Context, s *server, owner string, p paging) (items []T, next *string, err error) {
	limit, seq := *cmp.Or(p.Limit, new(100)), int64(math.MaxInt64)
	if p.Cursor != nil {
		if seq, err = strconv.ParseInt(*p.Cursor, 10, 64); err != nil {
			return nil, nil, invalid("The cursor is not the nextCursor of a page")
		}
	}
	rows, err := s.ledger.Reader.QueryContext(ctx, l.query+` AND seq < ? ORDER BY seq DESC LIMIT ?`, owner, seq, limit+1)
	if err != nil {
		return nil, nil, err
	}
	defer rows.Close()

	items = []T{} // never null in JSON
	for rows.Next() {
		if len(items) == limit {
			return items, new(strconv.FormatInt(seq, 10)), nil
		}
		var item T
		if err := rows.Scan(append([]any{&seq}, l.fields(&item)...)...); err != nil {
			return nil, nil, err
		}
		items = append(items, item)
	}
	return items, nil, rows.Err()
}
