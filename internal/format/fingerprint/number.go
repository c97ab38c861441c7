package fingerprint

import (
	"bytes"
	"slices"
	"strconv"
)

func (r *jsonReader) number(out []byte, start int) ([]byte, int) {
	at := r.pastNumber(start)
	if at == invalid {
		return out, invalid
	}
	out, value := begin(append(out, tagLiteral))
	if r.numbersByValue {
		return end(appendValue(out, r.in[start:at]), value), at
	}
	return end(move(out, r.in[start:at]), value), at
}

func (r *jsonReader) pastNumber(at int) int {
	if r.byteAt(at) == '-' {
		at++
	}
	if r.byteAt(at) == '0' {
		at++
	} else {
		at = r.digits(at)
	}
	if r.byteAt(at) == '.' {
		at = r.digits(at + 1)
	}
	if e := r.byteAt(at); e == 'e' || e == 'E' {
		if sign := r.byteAt(at + 1); sign == '+' || sign == '-' {
			at++
		}
		at = r.digits(at + 1)
	}
	return at
}

// digits reads one or more.
func (r *jsonReader) digits(start int) int {
	at := start
	for r.byteAt(at)-'0' <= 9 {
		at++
	}
	if at == start {
		return invalid
	}
	return at
}

// appendValue appends the one spelling that a number shares with all others of its value:
// an integer with no zero at either end, and an exponent unless that is 0. Zero is
// 0, whatever its sign. Nothing is rounded, and no power is worked out.
func appendValue(out, number []byte) []byte {
	var exponent []byte
	if e := bytes.IndexAny(number, "eE"); e >= 0 {
		number, exponent = number[:e], number[e+1:]
	}
	if len(bytes.TrimLeft(number, "-0.")) == 0 {
		return append(out, '0')
	}
	if number[0] == '-' {
		out = append(out, '-')
	}
	integer, fraction, _ := bytes.Cut(bytes.TrimLeft(number, "-0"), []byte("."))
	shift := -len(fraction)
	if len(integer) == 0 {
		fraction = bytes.TrimLeft(fraction, "0")
	}
	out = append(append(out, integer...), fraction...)
	trimmed := bytes.TrimRight(out, "0")
	return appendExponent(trimmed, exponent, int64(shift+len(out)-len(trimmed)))
}

// appendExponent appends an exponent, which may be empty, plus shift. Unlike math/big,
// it takes time in proportion to the digits.
func appendExponent(out, exponent []byte, shift int64) []byte {
	const int64Digits = 18 // with room to spare

	digits := bytes.TrimLeft(exponent, "+-0")
	if len(digits) <= int64Digits {
		if len(digits) > 0 {
			small, _ := strconv.ParseInt(string(exponent), 10, 64)
			shift += small
		}
		if shift == 0 {
			return out
		}
		return strconv.AppendInt(append(out, 'e'), shift, 10)
	}
	if out = append(out, 'e'); exponent[0] == '-' { // no shift can change the sign
		out, shift = append(out, '-'), -shift
	}
	start := len(out)
	out = append(append(out, '0'), digits...)
	for i := len(out) - 1; shift != 0; i-- {
		shift += int64(out[i] - '0')
		digit := (shift%10 + 10) % 10
		out[i], shift = '0'+byte(digit), (shift-digit)/10
	}
	return slices.Delete(out, start, len(out)-len(bytes.TrimLeft(out[start:], "0")))
}
