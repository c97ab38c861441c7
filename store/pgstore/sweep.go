package pgstore

import (
	"context"
	"log/slog"
	"time"

	"github.com/oapi-idempotency/oapi-idempotency/internal/sqltable"
)

// keepSweeping deletes the void rows now and after each interval, until the store is closed.
func (t *table) keepSweeping(interval time.Duration, log *slog.Logger) {
	for {
		_, err := sqltable.Sweep(t.life, func(ctx context.Context) (int, error) { return t.exec(ctx, t.sql["sweep"], sqltable.Batch) })
		if err != nil && t.life.Err() == nil {
			log.Warn("idempotency: expired records could not be deleted; trying again later", "table", t.name.String(), "error", err)
		}
		select {
		case <-time.After(interval):
		case <-t.life.Done():
			return
		}
	}
}
