package fingerprint

import "encoding/binary"

// A request's canonical form is made of pieces that are tagged, and either closed or
// preceded by their size, so that different requests cannot share one.
const (
	tagBytes     = 'b'
	tagForm      = 'q'
	tagMultipart = 'm'
	tagJSON      = 'j'
	tagObject    = '{'
	tagTwins     = 't' // an object in which some names differ only in case
	tagArray     = '['
	tagString    = '"'
	tagLiteral   = '='
	tagMember    = ','
	tagEnd       = '.'
	tagDigest    = '#'
)

// reserve makes room for about n bytes at once: append would allocate five times
// as much on its way there. The margin is for long pieces, whose sizes take more
// than a byte.
func reserve(out []byte, n int) []byte {
	if need := len(out) + n + n/32 + 64; need > cap(out) {
		return append(make([]byte, 0, need), out...)
	}
	return out
}

// short is the least size that takes more than one byte.
const short = 0x80

// begin starts a piece whose size is not known yet, and returns where its bytes start.
func begin(out []byte) (_ []byte, start int) {
	return append(out, 0), len(out) + 1
}

// end puts the size, as a varint, before the piece that began at start.
func end(out []byte, start int) []byte {
	size := len(out) - start
	for ; size >= short; size, start = size>>7, start+1 {
		out[start-1] = byte(size) | 0x80
		out = append(out[:start], out[start-1:]...)
	}
	out[start-1] = byte(size)
	return out
}

// move is append, but spares a short piece the call that takes most of its time. It may
// overwrite what lies beyond the result.
func move(out, b []byte) []byte {
	n := len(out)
	if len(b) > 32 || cap(b) < 32 || cap(out)-n < 32 {
		return append(out, b...)
	}
	to, from := (*[32]byte)(out[n:n+32]), (*[32]byte)(b[:32])
	*(*[16]byte)(to[:]), *(*[16]byte)(to[16:]) = [16]byte(from[:]), [16]byte(from[16:])
	return out[:n+len(b)]
}

func appendSized[T string | []byte](out []byte, s T) []byte {
	return append(binary.AppendUvarint(out, uint64(len(s))), s...)
}

// sizedAt returns where the bytes of the sized piece at b[i] start and end.
func sizedAt(b []byte, i int) (start, end int) {
	size := 0
	for shift := 0; ; shift += 7 {
		size |= int(b[i]&0x7f) << (shift & 63)
		if i++; b[i-1] < 0x80 {
			return i, i + size
		}
	}
}

// pieceAt returns the bytes of the sized piece at b[i].
func pieceAt(b []byte, i int) []byte {
	start, end := sizedAt(b, i)
	return b[start:end]
}
