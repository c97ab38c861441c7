package store

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
)

// A Key identifies a record: the hash of a scope and an idempotency key.
type Key [16]byte

// NewKey hashes a scope and an idempotency key. Each string is hashed with its
// length, so different lists cannot run together into the same bytes.
//
// The result is a stored format, and is the same in every release.
func NewKey(scope []string, key string) Key {
	text := make([]byte, 0, 256)
	for _, s := range scope {
		text = append(binary.AppendUvarint(text, uint64(len(s))), s...)
	}
	text = append(binary.AppendUvarint(text, uint64(len(key))), key...)
	sum := sha256.Sum256(text)
	return Key(sum[:len(Key{})])
}

// String returns the hash in URL-safe base64, as it appears in logs and in the
// names of Redis keys.
func (k Key) String() string {
	return base64.RawURLEncoding.EncodeToString(k[:])
}
