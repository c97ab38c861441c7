package store_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/store"
)

func ExampleNewKey() {
	fmt.Println(store.NewKey([]string{"org_1", "user_1"}, "key-1"))
	// Output: vLgAvOAS1ONjzwj6XAUnNg
}

// Users' Redis servers hold keys with these names.
func TestKeysAreAStoredFormat(t *testing.T) {
	require.Equal(t, "TDolZGTDYIIr1FIaSli0FA", store.NewKey([]string{"single-tenant"}, "clé").String())
}

func TestDifferentListsNeverCollide(t *testing.T) {
	parts := []string{"", "a", "aa", "\x00", "\x01", "\x01a", "a\x01a", "a:a", ":"}
	seen := map[store.Key]string{}
	var grow func(scope []string)
	grow = func(scope []string) {
		for _, last := range parts {
			key, list := store.NewKey(scope, last), fmt.Sprintf("%q %q", scope, last)
			require.Empty(t, seen[key], "collides with %s", list)
			seen[key] = list
			if len(scope) < 3 {
				grow(append(scope, last))
			}
		}
	}
	grow(nil)
}
