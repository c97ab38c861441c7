// Package sealstore encrypts the answers that another store keeps, headers
// included, so that whoever reads that store or its backups cannot read them. A
// plugin that is given it seals the results of steps and the inputs of tasks too.
//
//	sealed, err := sealstore.New(records, sealstore.Config{Keys: [][]byte{key}})
//
// An answer is sealed with XChaCha20-Poly1305, grows by 45 bytes, and is bound to
// its record's key and fingerprint. One that was changed or moved, or whose
// sealing key is missing, is refused with [store.ErrUnreadable]: its caller gets
// the unavailable error, and the handler does not run again.
//
// Under [SealedOnly] an answer cannot be forged either. The nonce is random and has
// 192 bits, so no number of answers wears a key out.
//
// Servers that already share plain answers move to sealed ones in three steps,
// which [Mode] describes. To replace a key, see [Config].
package sealstore

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// Config sets up a [Store]. Only Keys is required.
type Config struct {
	// Keys are secrets of 32 random bytes each. The first seals, and each opens
	// what it has sealed.
	//
	// To replace a key, add the new one last. Once every server has it, put it
	// first. When the longest ttl has passed after that, drop the old one.
	Keys [][]byte
	// Mode says what becomes of plain answers. The default is [SealedOnly].
	Mode Mode
}

// A Mode is a stage between plain answers and sealed ones. Servers at neighbouring
// stages replay each other's answers.
//
// To start sealing, deploy [WritePlain], then [ReadPlain], and when the longest
// ttl has passed, [SealedOnly]. To stop, deploy ReadPlain, then WritePlain, and
// when the longest ttl has passed, the wrapped store alone.
type Mode int

// The modes.
const (
	SealedOnly Mode = iota // saves sealed answers, and refuses plain ones
	ReadPlain              // saves sealed answers, and reads both kinds
	WritePlain             // saves plain answers, and reads both kinds
)

// A Store is a [store.Store] that seals the answers of the one it wraps. It is
// safe for concurrent use, and has nothing to close.
type Store struct {
	wrapped // which takes the calls that carry no answer
	keys    keyring
	mode    Mode
}

type wrapped = store.Store

var (
	_ store.Admin  = (*Store)(nil)
	_ store.Sealer = (*Store)(nil)
)

// New returns a store that keeps its records in next.
func New(next store.Store, cfg Config) (*Store, error) {
	switch {
	case next == nil:
		return nil, errors.New("sealstore: there is no store to wrap")
	case cfg.Mode < SealedOnly || cfg.Mode > WritePlain:
		return nil, fmt.Errorf("sealstore: Config.Mode is %d, not SealedOnly, ReadPlain or WritePlain", cfg.Mode)
	case len(cfg.Keys) == 0:
		return nil, errors.New("sealstore: Config.Keys is empty")
	}
	s := &Store{wrapped: next, mode: cfg.Mode}
	for i, key := range cfg.Keys {
		if err := s.keys.add(key); err != nil {
			return nil, fmt.Errorf("sealstore: Config.Keys[%d]: %w", i, err)
		}
	}
	return s, nil
}

// Claim implements [store.Store].
func (s *Store) Claim(ctx context.Context, a store.Attempt) (store.Record, error) {
	held, err := s.wrapped.Claim(ctx, a)
	if err != nil {
		return held, err
	}
	return s.open(a.Key, held)
}

// Save implements [store.Store].
func (s *Store) Save(ctx context.Context, a store.Attempt, answer []byte) error {
	return s.wrapped.Save(ctx, a, s.seal(answerOf(a.Key, a.Fingerprint), answer))
}

// Inspect implements [store.Admin]. If only the answer cannot be opened, the rest
// of the record comes with the error, so that it can still be replaced.
//
// Like List and Replace, it fails with [errors.ErrUnsupported] unless the wrapped
// store is an Admin.
func (s *Store) Inspect(ctx context.Context, key store.Key) (store.Record, error) {
	admin, err := s.admin()
	if err != nil {
		return store.Record{}, err
	}
	held, err := admin.Inspect(ctx, key)
	if err != nil {
		return held, err
	}
	return s.open(key, held)
}

// List implements [store.Admin]. It reads no answers, and so also lists records
// whose answers would not open.
func (s *Store) List(ctx context.Context, states ...store.State) iter.Seq2[store.Entry, error] {
	admin, err := s.admin()
	if err != nil {
		return func(yield func(store.Entry, error) bool) { yield(store.Entry{}, err) }
	}
	return admin.List(ctx, states...)
}

// Replace implements [store.Admin], and seals next's answer as Save would.
func (s *Store) Replace(ctx context.Context, key store.Key, seen, next store.Record) error {
	admin, err := s.admin()
	if err != nil {
		return err
	}
	seen.Answer = nil // it is in the clear, and is not compared
	if next.State == store.Done {
		next.Answer = s.seal(answerOf(key, next.Fingerprint), next.Answer)
	}
	return admin.Replace(ctx, key, seen, next)
}

func (s *Store) admin() (store.Admin, error) {
	admin, ok := store.As[store.Admin](s.wrapped)
	if !ok {
		return nil, fmt.Errorf("sealstore: %w: the wrapped %T is not a store.Admin", errors.ErrUnsupported, s.wrapped)
	}
	return admin, nil
}

// Unwrap lets [store.As] find the wrapped store's other powers. That is no way around
// the seal for a [store.Admin], as a Store always is one itself.
func (s *Store) Unwrap() store.Store { return s.wrapped }

// Seal implements [store.Sealer].
func (s *Store) Seal(key store.Key, label string, text []byte) []byte {
	return s.seal(besideRecord(key, label), text)
}

// Open implements [store.Sealer]. It takes plain text in every mode, since steps may
// be older than their sealing, and must never be left without their results.
func (s *Store) Open(key store.Key, label string, stored []byte) ([]byte, error) {
	if !isSealed(stored) {
		return stored, nil
	}
	text, err := s.keys.open(besideRecord(key, label), stored)
	if err != nil {
		return nil, fmt.Errorf("sealstore: %w: %q %w", store.ErrUnreadable, label, err)
	}
	return text, nil
}

// seal returns the answer as it is to be stored. One that would be mistaken for a
// sealed one is sealed in every mode; the plugin's answers never are such.
func (s *Store) seal(to binding, answer []byte) []byte {
	if s.mode == WritePlain && !isSealed(answer) {
		return answer
	}
	return s.keys.seal(to, answer)
}

// open returns the record with its answer in the clear, or with none and an error.
func (s *Store) open(key store.Key, r store.Record) (_ store.Record, err error) {
	switch {
	case r.State != store.Done:
	case isSealed(r.Answer):
		r.Answer, err = s.keys.open(answerOf(key, r.Fingerprint), r.Answer)
	case s.mode == SealedOnly:
		r.Answer, err = nil, errors.New("is not sealed; until plain answers have expired, set Config.Mode to ReadPlain")
	}
	if err != nil {
		return r, fmt.Errorf("sealstore: %w: its answer %w", store.ErrUnreadable, err)
	}
	return r, nil
}
