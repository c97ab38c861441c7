package handlers

import (
	"context"
	"database/sql"

	"github.com/oapi-idempotency/oapi-idempotency/gen"
)

func (s *server) FollowLink(ctx context.Context, req gen.FollowLinkRequestObject) (gen.FollowLinkResponseObject, error) {
	click, err := s.recordClick(ctx, req.Code)
	return gen.FollowLink200JSONResponse{OneClickJSONResponse: click}, err
}

func (s *server) TrackClick(ctx context.Context, req gen.TrackClickRequestObject) (gen.TrackClickResponseObject, error) {
	click, err := s.recordClick(ctx, req.Body.Code)
	return gen.TrackClick200JSONResponse{OneClickJSONResponse: click}, err
}

func (s *server) recordClick(ctx context.Context, code string) (gen.OneClickJSONResponse, error) {
	click := gen.OneClickJSONResponse{Id: newID("clk"), Code: code}
	return click, s.ledger.Write(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `INSERT INTO clicks (id, code) VALUES (?, ?)`, click.Id, click.Code)
		return err
	})
}

// IngestEvent has no caller whose key a request could carry, so it drops repeats
// by the provider's own id instead.
func (s *server) IngestEvent(ctx context.Context, req gen.IngestEventRequestObject) (gen.IngestEventResponseObject, error) {
	event := gen.IngestEvent200JSONResponse{Provider: req.Provider, SourceEventId: req.Body.SourceEventId}
	err := s.ledger.Write(ctx, func(tx *sql.Tx) error {
		return tx.QueryRowContext(ctx, `INSERT INTO events (id, provider, source_event_id) VALUES (?, ?, ?)
			ON CONFLICT (provider, source_event_id) DO UPDATE SET id = id RETURNING id`,
			newID("evt"), event.Provider, event.SourceEventId).Scan(&event.Id)
	})
	return event, err
}
