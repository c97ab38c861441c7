package fingerprint

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"hash"
	"slices"
)

// digestFrom is the size from which a list is replaced by its hash. Otherwise a
// large value would be moved again by each list around it, in quadratic time.
const digestFrom = 256

// open starts a list, and returns where its content starts.
//
// Objects, forms and multipart bodies are all lists of members. Write each between
// begin and end, as its sized name and then its value. Until the list closes, that
// size stands in the place of the member's tag.
func open(out []byte, tag byte) (_ []byte, list int) {
	return append(out, tag), len(out) + 1
}

// closeArray ends a list of bare values, in the order in which they came.
func closeArray(out []byte, list int) []byte {
	if len(out)-list >= digestFrom {
		digest := sha256.Sum256(out[list:])
		out = append(append(out[:list], tagDigest), digest[:]...)
	}
	return append(out, tagEnd)
}

// A sorter closes lists of members, one at a time. A long one is never copied whole.
type sorter struct {
	order   []int     // where each member is in the output
	pending []byte    // the members that have been taken
	hash    hash.Hash // those for which pending had no room
	long    bool      // there were some
}

const maxPending = 4 << 10

func newSorter() sorter { return sorter{pending: make([]byte, 0, maxPending), hash: sha256.New()} }

// close ends a list in the order of its sized names.
func (s *sorter) close(out []byte, list int) []byte {
	s.sort(out, list, func(a, b int) int {
		i, _ := sizedAt(out, a)
		j, _ := sizedAt(out, b)
		if out[i] != out[j] {
			return int(out[i]) - int(out[j]) // most names differ in length
		}
		_, iEnd := sizedAt(out, i)
		_, jEnd := sizedAt(out, j)
		return cmp.Or(bytes.Compare(out[i:iEnd], out[j:jEnd]), a-b) // members of one name keep their order
	})
	return s.rewrite(out, list)
}

// sort fills s.order.
func (s *sorter) sort(out []byte, list int, compare func(a, b int) int) {
	n := 0
	for at := list; at < len(out); _, at = sizedAt(out, at) {
		n++
	}
	if s.order = s.order[:0]; cap(s.order) < n {
		s.order = make([]int, 0, n)
	}
	for at := list; at < len(out); _, at = sizedAt(out, at) {
		s.order = append(s.order, at)
	}
	slices.SortFunc(s.order, compare)
}

// take adds the members at some offsets to the list that is being closed.
func (s *sorter) take(out []byte, order []int) {
	pending := s.pending
	for _, at := range order {
		member := pieceAt(out, at)
		if pending = append(pending, tagMember); len(pending)+len(member) < maxPending {
			pending = move(pending, member)
			continue
		}
		s.hash.Write(pending)
		s.hash.Write(member)
		pending, s.long = pending[:0], true
	}
	s.pending = pending
}

// rewrite ends a list with its members in s.order.
func (s *sorter) rewrite(out []byte, list int) []byte {
	s.take(out, s.order)
	if out = out[:list]; s.long || len(s.pending) >= digestFrom {
		s.hash.Write(s.pending)
		out = s.hash.Sum(append(out, tagDigest))
		s.hash.Reset()
	} else {
		out = append(out, s.pending...)
	}
	s.pending, s.long = s.pending[:0], false
	return append(out, tagEnd)
}
