package sealstore_test

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/mock"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/internal/format/answer"
	"github.com/oapi-idempotency/oapi-idempotency/internal/testkit/redistest"
	"github.com/oapi-idempotency/oapi-idempotency/store"
	"github.com/oapi-idempotency/oapi-idempotency/store/memstore"
	"github.com/oapi-idempotency/oapi-idempotency/store/mocks"
	"github.com/oapi-idempotency/oapi-idempotency/store/redisstore"
	"github.com/oapi-idempotency/oapi-idempotency/store/sealstore"
	"github.com/oapi-idempotency/oapi-idempotency/store/storetest"
)

var (
	oldKey = bytes.Repeat([]byte{1}, 32)
	newKey = bytes.Repeat([]byte{2}, 32)

	secret = answer.Answer{Status: 201, Header: []answer.Field{{Name: "Token", Values: []string{"secret"}}}, Body: []byte("secret")}.Encode()
	modes  = []sealstore.Mode{sealstore.SealedOnly, sealstore.ReadPlain, sealstore.WritePlain}
)

func wrap(t testing.TB, next store.Store, mode sealstore.Mode, keys ...[]byte) *sealstore.Store {
	s, err := sealstore.New(next, sealstore.Config{Keys: keys, Mode: mode})
	require.NoError(t, err)
	return s
}

func attempt() store.Attempt {
	return store.Attempt{
		Key: store.NewKey([]string{"test"}, rand.Text()), Owner: store.Owner(mathrand.Uint64()), Fingerprint: store.Fingerprint{7},
		Expires: time.Now().Add(time.Hour), Lease: time.Hour,
	}
}

// read returns the answer that a retry of a would get.
func read(t testing.TB, s store.Store, a store.Attempt) ([]byte, error) {
	a.Owner++
	held, err := s.Claim(t.Context(), a)
	return held.Answer, err
}

// stored returns what the wrapped store is given when a saves the secret.
func stored(t *testing.T, a store.Attempt) []byte {
	records := memstore.New()
	require.NoError(t, wrap(t, records, sealstore.SealedOnly, oldKey).Save(t.Context(), a, secret))
	data, err := read(t, records, a)
	require.NoError(t, err)
	return data
}

// opened returns what a retry of a gets, if the wrapped store has data for it.
func opened(t *testing.T, mode sealstore.Mode, a store.Attempt, data []byte) ([]byte, error) {
	records := memstore.New()
	require.NoError(t, records.Save(t.Context(), a, data))
	return read(t, wrap(t, records, mode, newKey, oldKey), a)
}

func TestItIsAStoreWhetherItSealsOrNot(t *testing.T) {
	t.Parallel()
	onRedis, err := redisstore.New(t.Context(), redistest.Start(t).Client(t), redisstore.Config{Timeout: time.Minute})
	require.NoError(t, err)
	for name, s := range map[string]*sealstore.Store{
		"SealedOnly": wrap(t, onRedis, sealstore.SealedOnly, newKey),
		"WritePlain": wrap(t, memstore.New(), sealstore.WritePlain, newKey),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			storetest.Run(t, s)
			storetest.RunAdmin(t, s)
		})
	}
}

func TestTheWrappedStoreLearnsOnlyTheLength(t *testing.T) {
	a := attempt()
	data := stored(t, a)
	assert.NotContains(t, string(data), "secret")
	assert.NotContains(t, string(data), "Token")
	assert.Len(t, data, len(secret)+45)
	assert.NotEqual(t, data[29:], stored(t, a)[29:], "each save has its own nonce")
}

// Users' stores hold answers like this one, which every release must open.
func TestSealedAnswersAreAStoredFormat(t *testing.T) {
	a := attempt()
	a.Key = store.Key{9}
	data, err := hex.DecodeString("7372cd6e84512b7f8dca92eba86eea70bacf66dc0ec4e0e08c8d8fdb1ee30e136d578cae570c5244e35a4d2fabc89d63972dad63cf73")
	require.NoError(t, err)
	got, err := opened(t, sealstore.SealedOnly, a, data)
	require.NoError(t, err)
	assert.Equal(t, "an answer", string(got))
}

func TestAnAnswerThatWasChangedOrMovedIsRefused(t *testing.T) {
	a := attempt()
	data := stored(t, a)
	refused := func(a store.Attempt, data []byte) {
		t.Helper()
		for _, mode := range modes {
			got, err := opened(t, mode, a, data)
			if err == nil && mode != sealstore.SealedOnly && len(data) > 0 && data[0] != 's' {
				_, err = answer.Decode(got) // it passes for plain, but not for an answer
				require.Error(t, err)
				continue
			}
			require.ErrorIs(t, err, store.ErrUnreadable)
			require.Empty(t, got)
		}
	}
	for bit := range 8 * len(data) {
		changed := slices.Clone(data)
		changed[bit/8] ^= 1 << (bit % 8)
		refused(a, changed)
	}
	for size := 1; size < len(data); size++ {
		refused(a, data[:size])
	}
	refused(a, append(slices.Clone(data), 0))

	otherKey, otherRequest := a, a
	otherKey.Key[15]++
	otherRequest.Fingerprint[15]++
	refused(otherKey, data)
	refused(otherRequest, data)
}

func TestPlainAnswersAreRefusedByDefault(t *testing.T) {
	for _, plain := range [][]byte{secret, {}} {
		_, err := opened(t, sealstore.SealedOnly, attempt(), plain)
		require.ErrorIs(t, err, store.ErrUnreadable)
		require.ErrorContains(t, err, "set Config.Mode to ReadPlain")
	}
}

func TestWritePlainKeepsAnAnswerThatLooksSealed(t *testing.T) {
	s, a := wrap(t, memstore.New(), sealstore.WritePlain, newKey), attempt()
	require.NoError(t, s.Save(t.Context(), a, []byte("some bytes")))
	got, err := read(t, s, a)
	require.NoError(t, err)
	assert.Equal(t, "some bytes", string(got))
}

func TestSavesAndReadsCanBeRepeated(t *testing.T) {
	key := slices.Clone(newKey)
	s, a := wrap(t, memstore.New(), sealstore.SealedOnly, key), attempt()
	given := slices.Grow(slices.Clone(secret), 100)
	for range 3 {
		require.NoError(t, s.Save(t.Context(), a, given))
		clear(key) // the caller may wipe its copy
		for range 2 {
			got, err := read(t, s, a)
			require.NoError(t, err)
			assert.Equal(t, secret, got)
		}
	}
}

func TestErrorsOfTheWrappedStoreAreKept(t *testing.T) {
	records := mocks.NewStore(t)
	records.EXPECT().Claim(mock.Anything, mock.Anything).Return(store.Record{}, store.ErrFull)
	_, err := read(t, wrap(t, records, sealstore.SealedOnly, newKey), attempt())
	assert.Equal(t, store.ErrFull, err)
}

func TestNewNamesTheMistake(t *testing.T) {
	for want, cfg := range map[string]sealstore.Config{
		"Config.Keys is empty":                    {},
		"Config.Keys[0]: it has 0 bytes":          {Keys: [][]byte{nil}},
		"Config.Keys[1]: it has 64 bytes, not 32": {Keys: [][]byte{newKey, hex.AppendEncode(nil, oldKey)}},
		"Config.Keys[0]: it is all zeros":         {Keys: [][]byte{make([]byte, 32)}},
		"Config.Keys[2]: an earlier key":          {Keys: [][]byte{newKey, oldKey, newKey}},
		"Config.Mode is 3":                        {Keys: [][]byte{newKey}, Mode: 3},
	} {
		_, err := sealstore.New(memstore.New(), cfg)
		assert.ErrorContains(t, err, want)
	}
	_, err := sealstore.New(nil, sealstore.Config{Keys: [][]byte{newKey}})
	assert.ErrorContains(t, err, "no store to wrap")
}

// A bare store has no power beyond the five methods.
type bare struct{ store.Store }

type evicting struct{ bare }

func (evicting) MayEvict() bool { return true }

type wrapper struct{ store.Store }

func (w wrapper) Unwrap() store.Store { return w.Store }

func TestPowersShowThroughButRecordsDoNot(t *testing.T) {
	records := memstore.New()
	for want, next := range map[bool]store.Store{true: wrapper{evicting{bare{records}}}, false: bare{records}} {
		_, found := store.As[store.Evicter](wrapper{wrap(t, next, sealstore.SealedOnly, newKey)})
		assert.Equal(t, want, found)
	}
	s := wrap(t, records, sealstore.SealedOnly, newKey)
	admin, _ := store.As[store.Admin](wrapper{s})
	assert.Same(t, s, admin)
}

func TestAResultOpensOnlyUnderItsKeyAndLabel(t *testing.T) {
	key, result := store.Key{9}, []byte(`{"token":"secret"}`)
	for _, mode := range modes {
		data := wrap(t, memstore.New(), mode, oldKey).Seal(key, "mint", result)
		assert.Equal(t, mode == sealstore.WritePlain, bytes.Contains(data, []byte("secret")))
		for _, reading := range modes {
			got, err := wrap(t, memstore.New(), reading, newKey, oldKey).Open(key, "mint", data)
			require.NoError(t, err)
			assert.Equal(t, result, got)
		}
	}

	s := wrap(t, memstore.New(), sealstore.SealedOnly, oldKey)
	refused := func(_ []byte, err error) { assert.ErrorIs(t, err, store.ErrUnreadable) }
	data := s.Seal(key, "mint", result)
	refused(s.Open(store.Key{8}, "mint", data))
	refused(s.Open(key, "mint2", data))
	refused(s.Open(key, "mint", data[:20]))
	refused(wrap(t, memstore.New(), sealstore.ReadPlain, newKey).Open(key, "mint", data))
	a := attempt()
	a.Fingerprint = store.Fingerprint{}
	refused(s.Open(a.Key, "", stored(t, a)))
	refused(opened(t, sealstore.SealedOnly, a, s.Seal(a.Key, "", result)))
}

func TestAnOperatorsAnswerIsSealedToo(t *testing.T) {
	records, a := memstore.New(), attempt()
	s := wrap(t, records, sealstore.SealedOnly, newKey)
	running, err := s.Claim(t.Context(), a)
	require.NoError(t, err)
	done := running
	done.State, done.Owner, done.Answer = store.Done, a.Owner-1, secret
	require.NoError(t, s.Replace(t.Context(), a.Key, running, done))

	held, err := records.Inspect(t.Context(), a.Key)
	require.NoError(t, err)
	assert.NotContains(t, string(held.Answer), "secret")
	replay, err := read(t, s, a)
	require.NoError(t, err)
	assert.Equal(t, secret, replay)
}

func TestAdminNeedsOneInTheWrappedStore(t *testing.T) {
	s := wrap(t, bare{memstore.New()}, sealstore.SealedOnly, newKey)
	_, err := s.Inspect(t.Context(), store.Key{})
	errs := []error{err, s.Replace(t.Context(), store.Key{}, store.Record{}, store.Record{})}
	for _, err := range s.List(t.Context()) {
		errs = append(errs, err)
	}
	require.Len(t, errs, 3)
	for _, err := range errs {
		assert.ErrorIs(t, err, errors.ErrUnsupported)
		assert.ErrorContains(t, err, "sealstore_test.bare is not a store.Admin")
	}
}

// BenchmarkSeal is the work that sealing adds to a save and to a replay.
func BenchmarkSeal(b *testing.B) {
	for _, size := range []int{200, 64 << 10} {
		records, a, plain := memstore.New(), attempt(), make([]byte, size)
		for name, s := range map[string]store.Store{"plain": records, "sealed": wrap(b, records, sealstore.SealedOnly, newKey)} {
			b.Run(fmt.Sprintf("%dB/%s/save", size, name), func(b *testing.B) {
				for b.Loop() {
					_ = s.Save(b.Context(), a, plain)
				}
			})
			b.Run(fmt.Sprintf("%dB/%s/replay", size, name), func(b *testing.B) {
				require.NoError(b, s.Save(b.Context(), a, plain))
				for b.Loop() {
					if _, err := read(b, s, a); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
