package fingerprint

import (
	"bytes"
	"slices"
	"strconv"
)

// How deeply JSON may nest before it is compared byte for byte.
const (
	maxDepth        = 1000
	maxIgnoredDepth = 10_000
)

// A jsonReader appends the canonical form of a JSON text (RFC 8259) as it reads it.
// Its methods read from an offset and return the next, which is invalid if the text is.
//
// Strings count by their content. Members with the same name are all kept, since
// servers differ on which of them counts.
type jsonReader struct {
	*writer
	in              []byte // with nobody else's bytes in its capacity, which move reads
	depth, maxDepth int
	numbersByValue  bool
	spare           int // how much more may be read in vain, by layouts that do not fit
}

const invalid = -1

// json appends a JSON body.
func (w *writer) json(out, body []byte, ignore ignored, numbersByValue bool) (_ []byte, ok bool) {
	// Only numbers and literals grow, and all but one have a comma after them.
	growth := bytes.Count(body, []byte(","))
	if numbersByValue {
		growth = 2 * (growth + bytes.Count(body, []byte("."))) // 10 becomes 1e1, and 1.5 15e-1
	}
	out = reserve(out, len(body)+min(growth, len(body)*3/4))
	for i := range w.layouts {
		w.layouts[i].size = 0
	}
	r := jsonReader{writer: w, in: slices.Clip(body), maxDepth: maxDepth, numbersByValue: numbersByValue, spare: len(body) / 4}
	out, at := r.value(append(out, tagJSON), 0, ignore)
	_, at = r.peek(at)
	return out, at == len(body)
}

// byteAt returns 0 at the end, and at an invalid offset.
func (r *jsonReader) byteAt(at int) byte {
	if uint(at) < uint(len(r.in)) {
		return r.in[at]
	}
	return 0
}

// peek returns the next byte that is not white space, and its offset.
func (r *jsonReader) peek(at int) (byte, int) {
	for ; ; at++ {
		if b := r.byteAt(at); b > ' ' || b != ' ' && b != '\n' && b != '\t' && b != '\r' {
			return b, at
		}
	}
}

func (r *jsonReader) value(out []byte, at int, ignore ignored) ([]byte, int) {
	switch b, at := r.peek(at); b {
	case '"':
		return r.string(append(out, tagString), at+1)
	case '{':
		r.depth++
		out, at = r.object(out, at+1, ignore)
		r.depth--
		return out, at
	case '[':
		r.depth++
		out, at = r.array(out, at+1, ignore)
		r.depth--
		return out, at
	case 't':
		return r.literal(out, at, "true")
	case 'f':
		return r.literal(out, at, "false")
	case 'n':
		return r.literal(out, at, "null")
	default:
		return r.number(out, at)
	}
}

// skip reads a value that does not count.
func (r *jsonReader) skip(out []byte, at int) ([]byte, int) {
	r.maxDepth += maxIgnoredDepth - maxDepth
	longer, at := r.value(out, at, nil)
	r.maxDepth -= maxIgnoredDepth - maxDepth
	return longer[:len(out)], at
}

// next reads up to a list's item with that index, or else past its closing bracket.
func (r *jsonReader) next(at, index int, bracket byte) (_ int, more bool) {
	switch b, at := r.peek(at); {
	case r.depth > r.maxDepth:
	case b == bracket:
		return at + 1, false
	case index == 0:
		return at, true
	case b == ',':
		return at + 1, true
	}
	return invalid, false
}

func (r *jsonReader) array(out []byte, at int, ignore ignored) ([]byte, int) {
	out, list := open(out, tagArray)
	at, more := r.next(at, 0, ']')
	for i := 0; more; at, more = r.next(at, i, ']') {
		var within ignored
		if ignore != nil {
			within = ignore[string(strconv.AppendInt(make([]byte, 0, 20), int64(i), 10))]
		}
		if i++; within.whole() {
			out, at = r.skip(out, at)
		} else {
			out, at = r.value(out, at, within)
		}
	}
	return closeArray(out, list), at
}

func (r *jsonReader) literal(out []byte, at int, word string) ([]byte, int) {
	if string(r.in[at:min(at+len(word), len(r.in))]) != word {
		return out, invalid
	}
	return appendSized(append(out, tagLiteral), word), at + len(word)
}
