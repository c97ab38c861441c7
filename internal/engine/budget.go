package engine

import (
	"strings"
	"sync"
	"sync/atomic"
)

// A budget counts the bytes of the requests and answers that are in memory.
type budget struct {
	limit   int64
	used    atomic.Int64
	backlog func() int64

	mu       sync.Mutex
	arriving map[string]int64 // the bytes of each caller's large uploads whose requests have yet to run
}

// A share is one request's part of a budget.
type share struct {
	of       *budget
	bytes    int64
	caller   string
	arriving int64 // how many of the bytes count as the caller's
}

// take counts n more bytes, and reports whether they fit. Any number fits while
// nobody else has a share, or else a large request could never be served.
func (s *share) take(n int) (fits bool) {
	s.bytes += int64(n)
	used := s.of.used.Add(int64(n)) + s.of.backlog()
	return used <= s.of.limit || used == s.bytes
}

// fair counts the share as the caller's, and reports whether the caller's other uploads
// hold no more than is still free.
func (s *share) fair(caller []string) bool {
	if s.arriving == 0 {
		s.caller = strings.Join(caller, "\x00")
	}
	return s.countAsCallers(s.bytes) <= max(0, s.of.limit-s.of.used.Load()-s.of.backlog())
}

// arrived takes the share off its caller's count, once its request has stopped waiting too.
func (s *share) arrived() {
	if s.arriving > 0 {
		s.countAsCallers(0)
	}
}

func (s *share) countAsCallers(n int64) (others int64) {
	s.of.mu.Lock()
	defer s.of.mu.Unlock()
	others, s.arriving = s.of.arriving[s.caller]-s.arriving, n
	if s.of.arriving[s.caller] = others + n; others+n == 0 {
		delete(s.of.arriving, s.caller)
	}
	return others
}

func (s *share) giveBack() {
	s.arrived()
	s.of.used.Add(-s.bytes)
	s.bytes = 0
}
