package storetest_test

import (
	"testing"

	"github.com/oapi-idempotency/oapi-idempotency/store/memstore"
	"github.com/oapi-idempotency/oapi-idempotency/store/storetest"
)

// Call Run from a test of your own store.
func ExampleRun() {
	_ = func(t *testing.T) {
		storetest.Run(t, memstore.New())
	}
}
