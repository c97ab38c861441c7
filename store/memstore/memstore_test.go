package memstore_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/store"
	"github.com/oapi-idempotency/oapi-idempotency/store/memstore"
	"github.com/oapi-idempotency/oapi-idempotency/store/storetest"
)

func TestStore(t *testing.T) {
	t.Parallel()
	storetest.Run(t, struct{ store.Store }{memstore.New()}) // the suite may ask for nothing more
	storetest.RunAdmin(t, memstore.New())
	storetest.RunRegistry(t, func(*testing.T) store.Registry { return memstore.New() })
}

func attempt(n int, owner store.Owner) store.Attempt {
	return store.Attempt{
		Key: store.NewKey([]string{"account"}, strconv.Itoa(n)), Owner: owner, Expires: time.Now().Add(time.Hour), Lease: time.Minute,
	}
}

func TestAFullStoreRefusesNewKeysAndKeepsLiveOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := memstore.New(memstore.MaxBytes(64 << 10))
		kept := 0
		for ; ; kept++ {
			if _, err := s.Claim(t.Context(), attempt(kept, 1)); err != nil {
				require.ErrorIs(t, err, store.ErrFull)
				break
			}
			require.NoError(t, s.Save(t.Context(), attempt(kept, 1), make([]byte, 1024)))
			require.Less(t, kept, 64)
		}
		require.Greater(t, kept, 32)
		for n := range kept {
			held, err := s.Claim(t.Context(), attempt(n, 2))
			require.NoError(t, err)
			require.Len(t, held.Answer, 1024)
		}

		time.Sleep(time.Hour)
		_, err := s.Claim(t.Context(), attempt(kept, 1))
		require.NoError(t, err, "expired records make room")
	})
}

func ExampleMaxBytes() {
	records := memstore.New(memstore.MaxBytes(100))

	_, err := records.Claim(context.Background(), attempt(1, 1))
	fmt.Println(errors.Is(err, store.ErrFull))
	// Output: true
}
