package redisstore

import (
	"encoding/hex"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/store"
)

var goldenAttempt = store.Attempt{Owner: 0x0102030405060708, Fingerprint: store.Fingerprint{0: 0xf0, 15: 0x0f}, Expires: time.UnixMilli(1_800_000_000_000)}

const goldenHead = "0102030405060708" + "f000000000000000000000000000000f" + "000001a3185c5000"

// Users' Redis servers hold records like these, which every release must read.
var goldenRecords = []struct {
	hex   string
	state byte
	tail  string
	want  store.State
}{
	{"0172" + goldenHead + "0000000000003a98" + "105dae26", running, "\x00\x00\x00\x00\x00\x00\x3a\x98", store.Running},
	{"0164" + goldenHead + "616e73776572" + "f3225d05", done, "answer", store.Done},
	{"0166" + goldenHead + "6c839e61", freed, "", store.Free},
}

func TestFormat1(t *testing.T) {
	for _, golden := range goldenRecords {
		require.Equal(t, golden.hex, hex.EncodeToString(encode(nil, plainFormat, golden.state, goldenAttempt, []byte(golden.tail))))

		data, _ := hex.DecodeString(golden.hex)
		got, err := decode(data)
		require.NoError(t, err)
		want := store.Record{State: golden.want, Owner: goldenAttempt.Owner, Fingerprint: goldenAttempt.Fingerprint, Expires: goldenAttempt.Expires}
		switch golden.want {
		case store.Running:
			require.EqualValues(t, 15_000, got.leaseMark)
		case store.Done:
			want.Answer = []byte("answer")
		default:
			want = store.Record{State: store.Free}
		}
		require.Equal(t, want, got.Record)
	}
}

const goldenFormat2 = "0272" + goldenHead + "0000000000003a98" + "000001a3185c4c18" + "00000003" + "706179" + "7265715f31" + "0ce4b141"

func TestFormat2(t *testing.T) {
	origin := store.Origin{Operation: "pay", RequestID: "req_1", Started: goldenAttempt.Expires.Add(-time.Second)}
	data := encode(nil, originFormat, running, goldenAttempt, appendOrigin([]byte(goldenRecords[0].tail), origin))
	require.Equal(t, goldenFormat2, hex.EncodeToString(data))
	got, err := decode(data)
	require.NoError(t, err)
	require.Equal(t, origin, got.Origin)
	require.EqualValues(t, 15_000, got.leaseMark)
}

func TestAnyFlippedBitOrCutIsNoticed(t *testing.T) {
	for _, golden := range []string{goldenRecords[0].hex, goldenRecords[1].hex, goldenRecords[2].hex, goldenFormat2} {
		data, _ := hex.DecodeString(golden)
		for bit := range 8 * len(data) {
			data[bit/8] ^= 1 << (bit % 8)
			_, err := decode(data)
			require.ErrorIs(t, err, store.ErrUnreadable)
			data[bit/8] ^= 1 << (bit % 8)
			_, err = decode(data[:bit/8])
			require.ErrorIs(t, err, store.ErrUnreadable)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, golden := range goldenRecords {
		data, _ := hex.DecodeString(golden.hex)
		f.Add(data, golden.state)
	}
	f.Fuzz(func(t *testing.T, data []byte, state byte) {
		if _, err := decode(data); err != nil {
			require.ErrorIs(t, err, store.ErrUnreadable)
		}
		// A right checksum lets the input reach the rest of the parser.
		if _, err := decode(encode(nil, originFormat, state, goldenAttempt, data)); err != nil {
			require.ErrorIs(t, err, store.ErrUnreadable)
		}
		got, err := decode(encode(nil, plainFormat, state, goldenAttempt, data))
		valid := state == done || state == running && len(data) == markSize || state == freed && len(data) == 0
		require.Equal(t, valid, err == nil)
		if state == done {
			require.Equal(t, string(data), string(got.Answer))
		}
	})
}
