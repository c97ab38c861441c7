package redisstore

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// A record is one Redis string. Integers are big-endian.
//
//	offset  size
//	0       1     format version
//	1       1     state: 'r' running, 'd' done, 'f' freed
//	2       8     owner
//	10      16    fingerprint
//	26      8     expiry, in Unix milliseconds
//	34      ...   running: the lease mark (8 bytes); done: the answer
//	end-4   4     CRC-32C of all that comes before
//
// The lease ends when the key's PTTL falls to the lease mark. That puts leases
// on Redis's clock, whatever the servers' clocks say, and yet lets a plain SET
// make the claim.
//
// Format 2 is for a running record with an origin, which follows the lease mark:
// its start in Unix milliseconds (8 bytes), the length of the operation (4), the
// operation, and the request id. All other records are in format 1.
const (
	plainFormat  = 1
	originFormat = 2

	running = 'r'
	done    = 'd'
	freed   = 'f'

	headSize     = 34
	markSize     = 8
	originSize   = 12 // without its text
	checksumSize = 4
)

// freedLife is how long a freed key keeps a record. While it has one, a claim
// that was delayed on its way to Redis, and given up, cannot bind the key. TCP
// on Linux stops retransmitting after about as long.
const freedLife = 15 * time.Minute

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// An entry is a record as it is written: its bytes, and their life in
// milliseconds.
type entry struct {
	data payload
	life int64
}

// A payload is an argument that the client's tracing hooks must not show.
type payload []byte

func (p *payload) MarshalBinary() ([]byte, error) { return *p, nil }

func (*payload) String() string { return "(record)" }

func (e *entry) setRunning(a store.Attempt) {
	lease := a.Lease.Milliseconds()
	e.life = max(time.Until(a.Expires).Milliseconds()+1, lease, 1)
	format, tail := byte(plainFormat), binary.BigEndian.AppendUint64(make([]byte, 0, 128), uint64(e.life-lease))
	if a.Origin != (store.Origin{}) {
		format, tail = originFormat, appendOrigin(tail, a.Origin)
	}
	e.data = encode(e.data, format, running, a, tail)
}

func (e *entry) setDone(a store.Attempt, answer []byte) {
	if left := time.Until(a.Expires); left > 0 {
		e.data, e.life = encode(e.data, plainFormat, done, a, answer), left.Milliseconds()+1
	} else {
		e.setFreed(a)
	}
}

func (e *entry) setFreed(a store.Attempt) {
	e.data, e.life = encode(e.data, plainFormat, freed, a, nil), freedLife.Milliseconds()
}

// encode writes over b.
func encode(b []byte, format, state byte, a store.Attempt, tail []byte) []byte {
	b = append(slices.Grow(b[:0], headSize+len(tail)+checksumSize), format, state)
	b = binary.BigEndian.AppendUint64(b, uint64(a.Owner))
	b = append(b, a.Fingerprint[:]...)
	b = binary.BigEndian.AppendUint64(b, uint64(a.Expires.UnixMilli()))
	b = append(b, tail...)
	return binary.BigEndian.AppendUint32(b, crc32.Checksum(b, castagnoli))
}

func appendOrigin(b []byte, o store.Origin) []byte {
	b = binary.BigEndian.AppendUint64(b, uint64(o.Started.UnixMilli()))
	b = binary.BigEndian.AppendUint32(b, uint32(len(o.Operation)))
	return append(append(b, o.Operation...), o.RequestID...)
}

// A record is an entry as it is read.
type record struct {
	store.Record
	// head tells the record from any other, since a renewal moves the lease mark.
	// It is empty if Redis has nothing under the key.
	head      []byte
	leaseMark int64
}

var absent = record{Record: store.Record{State: store.Free}}

// decode never returns an Abandoned record: telling that takes the key's PTTL.
func decode(data []byte) (record, error) {
	r, err := decodeHead(data)
	if err != nil {
		return record{}, err
	}
	end := len(data) - checksumSize
	switch tail := data[headSize:end]; {
	case crc32.Checksum(data[:end], castagnoli) != binary.BigEndian.Uint32(data[end:]):
		return record{}, errDamaged
	case r.State == store.Done:
		r.Answer = tail
	case r.State == store.Running && len(tail) >= markSize:
		r.leaseMark = int64(binary.BigEndian.Uint64(tail))
		if r.Origin, err = decodeOrigin(data[0], tail[markSize:]); err != nil {
			return record{}, err
		}
	case r.State != store.Free || len(tail) != 0:
		return record{}, errDamaged
	}
	return r, nil
}

func decodeOrigin(format byte, data []byte) (o store.Origin, _ error) {
	if format == plainFormat && len(data) == 0 {
		return o, nil
	}
	if format == plainFormat || len(data) < originSize {
		return o, errDamaged
	}
	split, text := binary.BigEndian.Uint32(data[8:]), string(data[originSize:])
	if uint64(split) > uint64(len(text)) {
		return o, errDamaged
	}
	if started := time.UnixMilli(int64(binary.BigEndian.Uint64(data))); !started.IsZero() {
		o.Started = started
	}
	o.Operation, o.RequestID = text[:split], text[split:]
	return o, nil
}

// decodeHead reads what comes before the answer, which takes no checksum.
func decodeHead(data []byte) (record, error) {
	if len(data) > 1 && data[0] > plainFormat && (data[0] != originFormat || data[1] != running) {
		return record{}, fmt.Errorf("%w: its format is %d, which a later release may know", store.ErrUnreadable, data[0])
	}
	if len(data) < headSize+checksumSize || data[0] == 0 {
		return record{}, errDamaged
	}
	r := record{head: data[:min(len(data), headSize+markSize)]}
	r.Owner = store.Owner(binary.BigEndian.Uint64(data[2:]))
	r.Fingerprint = store.Fingerprint(data[10:26])
	r.Expires = time.UnixMilli(int64(binary.BigEndian.Uint64(data[26:])))
	switch data[1] {
	case done:
		r.State = store.Done
	case running:
		r.State = store.Running
	case freed:
		r.Record = absent.Record
	default:
		return record{}, errDamaged
	}
	return r, nil
}

var errDamaged = fmt.Errorf("%w: it is damaged", store.ErrUnreadable)
