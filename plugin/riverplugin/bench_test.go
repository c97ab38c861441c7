//go:build slow

package riverplugin_test

import (
	"context"
	"crypto/rand"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func (s *site) threeSteps(afterFirst func(context.Context) error) body {
	two := s.twoSteps(afterFirst)
	return func(ctx context.Context, input string) (string, error) {
		if _, err := two(ctx, input); err != nil {
			return "", err
		}
		return s.write(ctx, "ship", input)
	}
}

// BenchmarkDrain has one server finish tasks that were left after the first of their three
// steps. Choose how many with -benchtime, such as 10000x.
func BenchmarkDrain(b *testing.B) {
	s := newSite(b, "pool_max_conns=8")
	stranding := s.server().define(options{}, s.threeSteps(breaks))
	for range b.N {
		_, _ = stranding.Do(s.attempt(rand.Text()), "tea")
	}
	s.column(`UPDATE idempotency_tasks.river_job SET scheduled_at = now()`)
	v := s.server()
	v.define(options{Lease: time.Minute}, s.threeSteps(nil))
	b.ResetTimer()
	v.drain()
	b.StopTimer()
	require.Len(b, s.effects(), 3*b.N)
}
