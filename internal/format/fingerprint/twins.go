package fingerprint

import (
	"cmp"
	"unicode"
	"unicode/utf8"
)

// sortTwins reports whether an object has twins: names that differ, but that
// encoding/json takes for one. It reads the last of them, so s.order is then one in
// which they keep theirs.
func (s *sorter) sortTwins(out []byte, list int) bool {
	if !mayHaveTwins(out[list:]) {
		return false
	}
	name := func(at int) []byte { return pieceAt(pieceAt(out, at), 0) }
	s.sort(out, list, func(a, b int) int { return cmp.Or(compareFolded(name(a), name(b)), a-b) })
	for i := 1; i < len(s.order); i++ {
		if a, b := name(s.order[i-1]), name(s.order[i]); compareFolded(a, b) == 0 && string(a) != string(b) {
			return true
		}
	}
	return false
}

func compareFolded(a, b []byte) int {
	for {
		var x, y rune
		x, a = cutFolded(a)
		y, b = cutFolded(b)
		if x != y || x < 0 {
			return cmp.Compare(x, y)
		}
	}
}

// cutFolded returns the least rune that folds to the first of b, or -1 at the end.
// It skips what is not Unicode, and U+FFFD, as which all that is read.
func cutFolded(b []byte) (least rune, rest []byte) {
	for len(b) > 0 {
		r, size := utf8.DecodeRune(b)
		switch b = b[size:]; {
		case 'a' <= r && r <= 'z':
			return r - 'a' + 'A', b
		case r < utf8.RuneSelf:
			return r, b
		case r != utf8.RuneError:
			for unicode.SimpleFold(r) > r {
				r = unicode.SimpleFold(r)
			}
			return unicode.SimpleFold(r), b
		}
	}
	return -1, nil
}

// mayHaveTwins spares most objects the search. Twins in ASCII have a capital between
// them, and meet in a Bloom filter.
func mayHaveTwins(members []byte) bool {
	var filter [8]uint64
	var capital, met bool
	for at := 0; at < len(members); _, at = sizedAt(members, at) {
		var hash uint64
		for _, b := range pieceAt(pieceAt(members, at), 0) {
			if b >= utf8.RuneSelf {
				return true
			}
			hash, capital = hash*33+uint64(b|0x20), capital || 'A' <= b && b <= 'Z'
		}
		hash *= 0x9e3779b97f4a7c15
		word, bits := &filter[hash>>61], uint64(1)<<(hash>>55&63)|1<<(hash>>49&63)
		met = met || *word&bits == bits
		*word |= bits
	}
	return capital && met
}
