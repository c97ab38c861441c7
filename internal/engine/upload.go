package engine

import (
	"errors"
	"io"
	"net/http"
	"sync"
	"time"
)

const (
	// firstRead is what is set aside on the word of Content-Length, which costs a client
	// nothing to give. Once that has arrived, a length up to secondRead is, which saves copying.
	firstRead, secondRead = 4 << 10, 128 << 10
	// smallUpload is how much of a body may arrive whatever else its caller is sending.
	smallUpload = 64 << 10
	// An upload is cut off if it takes longer than stallTime over stallBytes.
	stallTime, stallBytes = time.Minute, 16 << 10
)

var (
	errOverLimit  = errors.New("the body is over maxRequestBytes")
	errOverBudget = errors.New("the requests and answers in memory are at MaxBufferedBytes, so requests with a key are refused")
	errOverShare  = errors.New("one caller's uploads have half of what MaxBufferedBytes leaves, so its further ones are refused")
)

// upload is [io.ReadAll] of r's body, within a limit and the share's budget. It sees to
// it that a caller who stalls keeps neither all the memory nor any for long.
func (s *share) upload(client http.ResponseWriter, r *http.Request, caller []string, limit int64) (data []byte, _ error) {
	switch {
	case r.ContentLength > limit:
		return nil, errOverLimit
	case !s.take(0):
		return nil, errOverBudget
	case r.Body == nil || r.Body == http.NoBody:
		return nil, nil
	}
	var watch *watchdog
	defer func() { watch.stop() }()
	for {
		if len(data) == cap(data) {
			data = append(make([]byte, 0, nextSize(int64(len(data)), r.ContentLength)), data...)
		}
		if len(data) >= firstRead { // less is not worth a timer
			watch = watch.feed(client, len(data))
		}
		n, err := r.Body.Read(data[len(data):cap(data)])
		switch data = data[:len(data)+n]; {
		case int64(len(data)) > limit:
			return nil, errOverLimit
		case !s.take(n):
			return nil, errOverBudget
		case err == io.EOF: // one that wraps it is a failure
			return data, nil
		case err != nil:
			return nil, err
		case len(data) > smallUpload && !s.fair(caller):
			return nil, errOverShare
		}
	}
}

// nextSize returns that of the buffer to follow a full one, with room to meet the end.
// The declared length may be untrue, as behind middleware that decompresses.
func nextSize(full, declared int64) int64 {
	size := max(full+full/2, firstRead)
	if declared >= max(full, 1) && (declared < size || full > 0 && declared <= secondRead) {
		return declared + 1
	}
	return size
}

// A watchdog fails the read of an upload that has stalled. A deadline set in advance
// would replace the server's own ReadTimeout.
type watchdog struct {
	timer *time.Timer
	fedAt int
	ended sync.Once // by barking or by being stopped, after which the writer is not ours
}

func (w *watchdog) feed(client http.ResponseWriter, read int) *watchdog {
	switch {
	case w == nil:
		w = &watchdog{fedAt: read}
		w.timer = time.AfterFunc(stallTime, func() {
			w.ended.Do(func() { expire(client, (*http.ResponseController).SetReadDeadline) })
		})
	case read >= w.fedAt+stallBytes:
		w.fedAt = read
		w.timer.Reset(stallTime)
	}
	return w
}

func (w *watchdog) stop() {
	if w != nil {
		w.timer.Stop()
		w.ended.Do(func() {})
	}
}
