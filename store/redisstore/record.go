package redisstore

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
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
const (
	formatVersion = 1

	running = 'r'
	done    = 'd'
	freed   = 'f'

	headSize     = 34
	markSize     = 8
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

func runningEntry(a store.Attempt) entry {
	lease := a.Lease.Milliseconds()
	life := max(time.Until(a.Expires).Milliseconds()+1, lease, 1)
	var mark [markSize]byte
	binary.BigEndian.PutUint64(mark[:], uint64(life-lease))
	return entry{encode(running, a, mark[:]), life}
}

func doneEntry(a store.Attempt, answer []byte) entry {
	left := time.Until(a.Expires)
	if left <= 0 {
		return freedEntry(a)
	}
	return entry{encode(done, a, answer), left.Milliseconds() + 1}
}

func freedEntry(a store.Attempt) entry {
	return entry{encode(freed, a, nil), freedLife.Milliseconds()}
}

func encode(state byte, a store.Attempt, tail []byte) []byte {
	b := make([]byte, 0, headSize+len(tail)+checksumSize)
	b = append(b, formatVersion, state)
	b = binary.BigEndian.AppendUint64(b, uint64(a.Owner))
	b = append(b, a.Fingerprint[:]...)
	b = binary.BigEndian.AppendUint64(b, uint64(a.Expires.UnixMilli()))
	b = append(b, tail...)
	return binary.BigEndian.AppendUint32(b, crc32.Checksum(b, castagnoli))
}

// A record is an entry as it is read.
type record struct {
	store.Record
	data      []byte
	leaseMark int64
}

// decode never returns an Abandoned record: telling that takes the key's PTTL.
func decode(data []byte) (record, error) {
	if len(data) > 0 && data[0] > formatVersion {
		return record{}, fmt.Errorf("%w: its format is %d, and this release knows %d", store.ErrUnreadable, data[0], formatVersion)
	}
	end := len(data) - checksumSize
	if end < headSize || data[0] != formatVersion ||
		crc32.Checksum(data[:end], castagnoli) != binary.BigEndian.Uint32(data[end:]) {
		return record{}, errDamaged
	}
	r := record{data: data}
	r.Owner = store.Owner(binary.BigEndian.Uint64(data[2:]))
	r.Fingerprint = store.Fingerprint(data[10:26])
	r.Expires = time.UnixMilli(int64(binary.BigEndian.Uint64(data[26:])))
	switch state, tail := data[1], data[headSize:end]; {
	case state == done:
		r.State, r.Answer = store.Done, tail
	case state == running && len(tail) == markSize:
		r.State, r.leaseMark = store.Running, int64(binary.BigEndian.Uint64(tail))
	case state == freed && len(tail) == 0:
		r.Record = store.Record{State: store.Free}
	default:
		return record{}, errDamaged
	}
	return r, nil
}

var errDamaged = fmt.Errorf("%w: it is damaged", store.ErrUnreadable)
