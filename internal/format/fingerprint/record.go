package fingerprint

import "bytes"

// A layout is what the last object at some depth looked like. A large body is mostly
// records that look alike, whose names then need be read and sorted only once.
type layout struct {
	size   int
	fields [64]field
	order  [64]*field
}

// A field is one member of a layout.
type field struct {
	head, name span // in the input: the text from the last value up to this one, and the name in it
	member     int  // where the example's was in the output

	// The value in the record that is being read is in the input, and lacks only this
	// tag and its size. With no tag, it is in the output.
	tag   byte
	value span
}

type span struct{ from, to int }

// maxRecord bounds what is read in vain, and held twice, for one object.
const maxRecord = 8 << 10

// learn takes the order of the example's members.
func (l *layout) learn(order []int) {
	for rank, member := range order {
		i := 0
		for l.fields[i].member != member {
			i++
		}
		l.order[rank] = &l.fields[i]
	}
	l.size = len(order)
}

// record reads an object that fits l, or else says how far it came. It finds all the
// values first, so that each is copied only once, to its sorted place.
func (r *jsonReader) record(out []byte, at int, l *layout) (_ []byte, reached int, fits bool) {
	list, in := len(out), r.in
	for i := range l.size {
		f := &l.fields[i]
		if !bytes.HasPrefix(in[at:], in[f.head.from:f.head.to]) {
			return out, at, false
		}
		b, from := r.peek(at + f.head.to - f.head.from)
		if b == '"' {
			if to := plain(in, from+1); r.byteAt(to) == '"' && to-from <= short {
				f.tag, f.value, at = tagString, span{from + 1, to}, to+1
				continue
			}
		} else if to := r.pastNumber(from); to != invalid && to-from < short && !r.numbersByValue {
			f.tag, f.value, at = tagLiteral, span{from, to}, to
			continue
		}
		f.tag, f.value.from = 0, len(out)
		out, at = r.value(out, from, nil)
		if f.value.to = len(out); at == invalid {
			return out, len(in), false
		}
	}
	b, at := r.peek(at)
	if b != '}' {
		return out, at, false
	}
	sorted := len(out)
	for _, f := range l.order[:l.size] {
		out = move(append(out, tagMember, byte(f.name.to-f.name.from)), in[f.name.from:f.name.to])
		if f.tag == 0 {
			out = move(out, out[f.value.from:f.value.to])
		} else {
			out = move(append(out, f.tag, byte(f.value.to-f.value.from)), in[f.value.from:f.value.to])
		}
	}
	if sorted > list {
		out = append(out[:list], out[sorted:]...)
	}
	return closeArray(out, list), at + 1, true
}
