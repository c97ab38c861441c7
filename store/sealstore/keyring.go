package sealstore

import (
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// A sealed answer is a stored format.
//
//	offset  size
//	0       1     format version, 's'
//	1       4     the sealing key's id
//	5       24    nonce
//	29      ...   the answer, encrypted
//	end-16  16    tag, which also covers the first 5 bytes and the binding
//
// A plain answer has its own version in the same place, counted from 1. So a
// server that does not seal refuses a sealed answer as a format it does not know.
//
// The nonce is random, and long enough that no count of answers wears a key out:
// among 2^64 of them, the chance that two share a nonce is 2^-65. AES-GCM's would
// be safe for only 2^32.
const (
	formatVersion = 's'

	idAt     = 1
	nonceAt  = idAt + len(keyID{})
	textAt   = nonceAt + chacha20poly1305.NonceSizeX
	overhead = textAt + chacha20poly1305.Overhead
)

func isSealed(answer []byte) bool {
	return len(answer) > 0 && answer[0] == formatVersion
}

// A binding is the one place where a sealed text opens. It is a stored format.
type binding []byte

func answerOf(key store.Key, request store.Fingerprint) binding {
	return slices.Concat(key[:], request[:])
}

// besideRecord is longer than any answer's binding, so neither opens as the other.
func besideRecord(key store.Key, label string) binding {
	return slices.Concat(answerOf(key, store.Fingerprint{}), []byte("/"+label))
}

// A keyID names a key without revealing it: the start of its SHA-256.
type keyID [4]byte

// A keyring seals with its first key, and opens with any.
type keyring struct {
	ids     []keyID
	ciphers []cipher.AEAD
}

func (k *keyring) add(key []byte) error {
	sum := sha256.Sum256(key)
	id := keyID(sum[:])
	switch {
	case len(key) != chacha20poly1305.KeySize:
		return fmt.Errorf("it has %d bytes, not %d; a key in hex or base64 must be decoded first", len(key), chacha20poly1305.KeySize)
	case slices.Max(key) == 0:
		return errors.New("it is all zeros")
	case slices.Contains(k.ids, id):
		return fmt.Errorf("an earlier key has the same id, %x", id)
	}
	aead, err := chacha20poly1305.NewX(key)
	if err != nil {
		return err
	}
	k.ids, k.ciphers = append(k.ids, id), append(k.ciphers, aead)
	return nil
}

// seal leaves answer as it is, since its save may be repeated.
func (k *keyring) seal(to binding, answer []byte) []byte {
	head := make([]byte, textAt, overhead+len(answer))
	head[0] = formatVersion
	copy(head[idAt:], k.ids[0][:])
	nonce := head[nonceAt:]
	_, _ = rand.Read(nonce) // never fails
	return k.ciphers[0].Seal(head, nonce, answer, slices.Concat(head[:nonceAt], to))
}

// open leaves sealed as it is, since it may be the store's own copy. Its error is a
// sentence without its subject.
func (k *keyring) open(at binding, sealed []byte) ([]byte, error) {
	if len(sealed) < overhead {
		return nil, errors.New("is cut short")
	}
	id := keyID(sealed[idAt:])
	i := slices.Index(k.ids, id)
	if i < 0 {
		return nil, fmt.Errorf("was sealed with key %x, and Config.Keys has only %x", id, k.ids)
	}
	answer, err := k.ciphers[i].Open(nil, sealed[nonceAt:textAt], sealed[textAt:], slices.Concat(sealed[:nonceAt], at))
	if err != nil {
		return nil, fmt.Errorf("was changed or belongs to another record; it was sealed with key %x", id)
	}
	return answer, nil
}
