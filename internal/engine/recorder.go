package engine

import (
	"bufio"
	"cmp"
	"maps"
	"net"
	"net/http"
	"strconv"

	"github.com/oapi-idempotency/oapi-idempotency/internal/core"
	"github.com/oapi-idempotency/oapi-idempotency/internal/format/answer"
)

// A Recorder is the http.ResponseWriter that a protected handler writes to.
//
// It holds the answer back until the key is settled. A handler that flushes, or
// writes more than can be kept, streams instead; the client still cannot see the
// end of the answer before the key is settled.
type Recorder struct {
	client     http.ResponseWriter
	op         *operation
	lease      *core.Lease // nil in a rehearsal
	progress   progress
	memory     *share
	before     http.Header // as outer middleware left it
	unrendered http.Header // as a handler that failed left it

	answer    answer.Answer
	broken    bool  // the answer was too large, cut short or hijacked
	guessed   bool  // it is a 500 for want of a better one, which outer middleware may have
	deferred  bool  // the handler counts on that
	length    int64 // the declared Content-Length, or -1
	written   int64
	streaming bool
	lastByte  []byte // held back from a stream of declared length
	hijacked  bool
}

func (x *exchange[C]) record(l *core.Lease) *Recorder {
	client := x.adapter.Writer(x.c)
	r := &Recorder{client: client, op: x.op, lease: l, memory: &x.memory, length: -1}
	if len(client.Header()) > 0 {
		r.before = client.Header().Clone()
	}
	return r
}

// Header implements [http.ResponseWriter].
func (r *Recorder) Header() http.Header { return r.client.Header() }

// Unwrap lets [http.ResponseController] set deadlines.
func (r *Recorder) Unwrap() http.ResponseWriter { return r.client }

// WriteHeader implements [http.ResponseWriter].
func (r *Recorder) WriteHeader(status int) {
	switch {
	case r.answer.Status != 0:
		if status >= http.StatusBadRequest { // from an error handler, too late
			r.Interrupted()
		}
	case status < 100 || status > 999:
		panic("invalid WriteHeader code " + strconv.Itoa(status)) // as net/http would, before it is stored
	case status < 200 && status != http.StatusSwitchingProtocols:
		connection(r.client).WriteHeader(status) // many a wrapper would take it for the final status
	default:
		r.answer.Status = status
		r.progress.beginAnswer()
		if declared := r.Header()["Content-Length"]; len(declared) > 0 {
			if n, err := strconv.ParseInt(declared[0], 10, 64); err == nil {
				r.length = n
			}
		}
	}
}

// Write implements [http.ResponseWriter].
func (r *Recorder) Write(p []byte) (int, error) {
	r.WriteHeader(http.StatusOK)
	if r.hijacked {
		return 0, http.ErrHijacked
	}
	if r.written+int64(len(p)) > r.op.MaxResponseBytes {
		r.stream()
		r.broken, r.answer.Body = true, nil
	} else {
		r.answer.Body = append(r.answer.Body, p...)
		r.memory.take(len(p)) // whether or not it fits: an attempt that runs must settle
	}
	r.written += int64(len(p))
	if !r.streaming {
		return len(p), nil
	}
	// While the answer can be kept, the handler must finish it for the retry,
	// even if this client has left.
	if err := r.send(p); err != nil && r.broken {
		return 0, err
	}
	return len(p), nil
}

// Flush implements [http.Flusher]. Where the connection cannot flush, the answer
// merely arrives later. So does a failure, which may yet have to be taken back.
func (r *Recorder) Flush() {
	r.WriteHeader(http.StatusOK)
	if r.hijacked || !r.streaming && (r.complete() || r.answer.Status >= http.StatusBadRequest) {
		return
	}
	r.stream()
	switch connection(r.client).(type) {
	case http.Flusher, interface{ FlushError() error }: // or else Echo would panic
		if r.streaming {
			_ = http.NewResponseController(r.client).Flush()
		}
	}
}

// Hijack implements [http.Hijacker].
func (r *Recorder) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	if _, ok := connection(r.client).(http.Hijacker); !ok { // or else Gin would panic
		return nil, nil, http.ErrNotSupported
	}
	if r.answer.Status != 0 {
		r.stream()
	}
	conn, buffered, err := http.NewResponseController(r.client).Hijack()
	if err == nil {
		r.hijacked, r.streaming, r.broken = true, true, true
	}
	return conn, buffered, err
}

// complete reports whether a client could tell that the answer has ended.
func (r *Recorder) complete() bool {
	return r.written == r.length || r.answer.Status == http.StatusNoContent || r.answer.Status == http.StatusNotModified
}

// stream sends what has been held back, as will be all that follows. It sends
// nothing in a rehearsal, nor of an answer that a step has made void.
func (r *Recorder) stream() {
	if !r.streaming && r.lease != nil && !r.lease.Voided() {
		r.streaming = true
		r.captureHeader()
		r.client.WriteHeader(r.answer.Status)
		_ = r.send(r.answer.Body)
	}
}

// send passes on p, which has been counted as written.
func (r *Recorder) send(p []byte) error {
	if len(p) > 0 && r.written == r.length {
		p, r.lastByte = p[:len(p)-1], []byte{p[len(p)-1]}
	}
	if len(p) == 0 {
		return nil
	}
	_, err := r.client.Write(p)
	return err
}

// captureHeader must come before the first write to the client, on which outer
// middleware may add headers of its own.
func (r *Recorder) captureHeader() {
	header, op := r.Header(), r.op
	delete(header, op.replayHeader) // a handler may have copied it from a downstream answer
	r.answer.RequestID = header.Get(op.requestIDHeader)
	r.answer.Header = changes(r.before, header, op.requestIDHeader)
}

// deliver sends the client what it does not have yet.
func (r *Recorder) deliver() {
	rest := r.lastByte
	if !r.streaming {
		r.client.WriteHeader(cmp.Or(r.answer.Status, http.StatusOK))
		rest = r.answer.Body
	}
	if len(rest) > 0 && !r.hijacked {
		_, _ = r.client.Write(rest) // a client that has left will ask again
	}
}

// retract takes the answer back, and reports whether another can be given. A client
// that has the start of it gets no end.
func (r *Recorder) retract() bool {
	if r.streaming {
		if !r.hijacked {
			breakOff(r.client)
		}
		return false
	}
	r.reset(r.before)
	return true
}

func (r *Recorder) reset(header http.Header) {
	clear(r.Header())
	maps.Copy(r.Header(), header)
}
