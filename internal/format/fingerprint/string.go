package fingerprint

import (
	"encoding/binary"
	"encoding/hex"
	"math/bits"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// string appends the sized content of the string whose quote is before at. It takes even
// one that is not Unicode, as encoding/json does, but keeps such strings apart.
func (r *jsonReader) string(out []byte, at int) ([]byte, int) {
	out, start := begin(out)
	for at != invalid {
		stop := plain(r.in, at)
		switch out = move(out, r.in[at:stop]); r.byteAt(stop) {
		case '\\':
			out, at = appendEscape(out, r.in, stop)
		case '"':
			if !r.former || utf8.Valid(out[start:]) {
				return end(out, start), stop + 1
			}
			fallthrough
		default:
			at = invalid
		}
	}
	return out, invalid
}

// plain returns the offset of the next control character, quote or backslash, or of the end.
func plain(in []byte, at int) int {
	const each = 0x0101010101010101
	for ; at+8 <= len(in); at += 8 {
		// A byte's top bit is set if it borrows, which the first such character is the first to do.
		word := binary.LittleEndian.Uint64(in[at:])
		if stops := ((word - each*' ') | ((word ^ each*'"') - each) | ((word ^ each*'\\') - each)) &^ word & (each * 0x80); stops != 0 {
			return at + bits.TrailingZeros64(stops)/8
		}
	}
	for at < len(in) && in[at] >= ' ' && in[at] != '"' && in[at] != '\\' {
		at++
	}
	return at
}

// appendEscape appends what the escape at in[at] stands for, and returns the next offset.
func appendEscape(out, in []byte, at int) ([]byte, int) {
	unit, ok := codeUnit(in[at:])
	switch {
	case ok && utf16.IsSurrogate(unit):
		low, _ := codeUnit(in[at+6:])
		if pair := utf16.DecodeRune(unit, low); pair != utf8.RuneError {
			return utf8.AppendRune(out, pair), at + 12
		}
		return append(out, 0xed, 0x80|byte(unit>>6)&0x3f, 0x80|byte(unit)&0x3f), at + 6 // as in WTF-8
	case ok:
		return utf8.AppendRune(out, unit), at + 6
	case at+1 < len(in):
		if i := strings.IndexByte(`"\/bfnrt`, in[at+1]); i >= 0 {
			return append(out, "\"\\/\b\f\n\r\t"[i]), at + 2
		}
	}
	return out, invalid
}

// codeUnit reads the \uXXXX at the start of b.
func codeUnit(b []byte) (_ rune, ok bool) {
	if len(b) < 6 || string(b[:2]) != `\u` {
		return 0, false
	}
	var unit [2]byte
	if _, err := hex.Decode(unit[:], b[2:6]); err != nil {
		return 0, false
	}
	return rune(binary.BigEndian.Uint16(unit[:])), true
}
