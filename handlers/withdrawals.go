package handlers

import (
	"context"
	"database/sql"

	"github.com/oapi-idempotency/oapi-idempotency/gen"
)

var withdrawals = listing[gen.Withdrawal]{
	query:  `SELECT seq, id, asset, amount, address FROM withdrawals WHERE account = ?`,
	fields: func(w *gen.Withdrawal) []any { return []any{&w.Id, &w.Asset, &w.Amount, &w.Address} },
}

func (s *server) CreateWithdrawal(ctx context.Context, req gen.CreateWithdrawalRequestObject) (gen.CreateWithdrawalResponseObject, error) {
	var w gen.Withdrawal
	account := callerOf(ctx).account
	err := writeOnce(ctx, s, &w, func(tx *sql.Tx) error {
		w = gen.Withdrawal{Id: newID("wd"), Asset: req.Body.Asset, Amount: req.Body.Amount, Address: req.Body.Address}
		if err := debit(ctx, tx, account, w.Asset, w.Amount); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `INSERT INTO withdrawals (id, account, asset, amount, address) VALUES (?, ?, ?, ?, ?)`,
			w.Id, account, w.Asset, w.Amount, w.Address)
		return err
	})
	return gen.CreateWithdrawal201JSONResponse(w), err
}

func (s *server) ListWithdrawals(ctx context.Context, req gen.ListWithdrawalsRequestObject) (gen.ListWithdrawalsResponseObject, error) {
	data, next, err := withdrawals.page(ctx, s, callerOf(ctx).account, paging(req.Params))
	return gen.ListWithdrawals200JSONResponse{Data: data, NextCursor: next}, err
}
