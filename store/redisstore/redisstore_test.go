package redisstore_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/internal/redistest"
	"github.com/oapi-idempotency/oapi-idempotency/store/redisstore"
	"github.com/oapi-idempotency/oapi-idempotency/store/storetest"
)

func TestStore(t *testing.T) {
	s, err := redisstore.New(t.Context(), redistest.Start(t).Client(t), redisstore.Config{})
	require.NoError(t, err)
	storetest.Run(t, s)
}
