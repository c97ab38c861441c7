package handlers

import (
	"context"
	"database/sql"

	"github.com/oapi-idempotency/oapi-idempotency/gen"
)

var deliveries = listing[gen.WebhookDelivery]{
	query:  `SELECT seq, id, charge_id, attempts FROM deliveries WHERE account = ?`,
	fields: func(d *gen.WebhookDelivery) []any { return []any{&d.Id, &d.ChargeId, &d.Attempts} },
}

func recordDelivery(ctx context.Context, tx *sql.Tx, account, chargeID string) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO deliveries (id, account, charge_id, attempts) VALUES (?, ?, ?, 1)`,
		newID("whd"), account, chargeID)
	return err
}

// ReplayWebhookDelivery is a handler that knows nothing of idempotency. The
// plugin alone keeps it from running twice.
func (s *server) ReplayWebhookDelivery(ctx context.Context, req gen.ReplayWebhookDeliveryRequestObject) (gen.ReplayWebhookDeliveryResponseObject, error) {
	var d gen.WebhookDelivery
	err := s.ledger.Write(ctx, func(tx *sql.Tx) error {
		return tx.QueryRowContext(ctx, `UPDATE deliveries SET attempts = attempts + 1
			WHERE id = ? AND account = ? RETURNING id, charge_id, attempts`, req.Id, callerOf(ctx).account).Scan(deliveries.fields(&d)...)
	})
	return gen.ReplayWebhookDelivery200JSONResponse(d), found("webhook delivery", err)
}

func (s *server) ListWebhookDeliveries(ctx context.Context, req gen.ListWebhookDeliveriesRequestObject) (gen.ListWebhookDeliveriesResponseObject, error) {
	data, next, err := deliveries.page(ctx, s, callerOf(ctx).account, paging(req.Params))
	return gen.ListWebhookDeliveries200JSONResponse{Data: data, NextCursor: next}, err
}
