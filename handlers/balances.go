package handlers

import (
	"context"
	"database/sql"
	"errors"
	"net/http"

	"github.com/oapi-idempotency/oapi-idempotency/gen"
)

var balances = listing[gen.Balance]{
	query:  `SELECT seq, asset, amount FROM balances WHERE account = ?`,
	fields: func(b *gen.Balance) []any { return []any{&b.Asset, &b.Amount} },
}

func (s *server) ListBalances(ctx context.Context, req gen.ListBalancesRequestObject) (gen.ListBalancesResponseObject, error) {
	data, next, err := balances.page(ctx, s, callerOf(ctx).account, paging(req.Params))
	return gen.ListBalances200JSONResponse{Data: data, NextCursor: next}, err
}

// openAccounts gives each test account its opening balance, once in the life of
// the ledger.
func (s *server) openAccounts(ctx context.Context) error {
	return s.ledger.Write(ctx, func(tx *sql.Tx) error {
		for _, who := range testAccounts {
			_, err := tx.ExecContext(ctx, `INSERT INTO balances (account, asset, amount) VALUES (?, 'USDT', 1000000)
				ON CONFLICT DO NOTHING`, who.account)
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func debit(ctx context.Context, tx *sql.Tx, account, asset string, amount int64) error {
	err := tx.QueryRowContext(ctx, `UPDATE balances SET amount = amount - ?1
		WHERE account = ?2 AND asset = ?3 AND amount >= ?1 RETURNING amount`, amount, account, asset).Scan(new(int64))
	if errors.Is(err, sql.ErrNoRows) {
		return &problem{http.StatusPaymentRequired, "insufficient_funds", "The balance of this asset is less than the amount"}
	}
	return err
}
