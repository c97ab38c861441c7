package funcplugin_test

import (
	"context"
	"strconv"
	"strings"
	"testing"

	"github.com/oapi-idempotency/oapi-idempotency/plugin/funcplugin"
)

func BenchmarkFirstCall(b *testing.B) {
	type order struct {
		Currency, Reference string
		Amount              int
	}
	echo := define(b, start(b, funcplugin.Config{}), options{}, func(_ context.Context, o order) (order, error) { return o, nil })
	input := order{"usd", strings.Repeat("r", 133), 1200}
	b.ReportAllocs()
	for key := 0; b.Loop(); key++ {
		if _, err := echo.Do(b.Context(), strconv.Itoa(key), input); err != nil {
			b.Fatal(err)
		}
	}
}
