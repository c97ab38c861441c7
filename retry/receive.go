package retry

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"time"

	"github.com/oapi-idempotency/oapi-idempotency/policy"
)

// streamType matches the media types that are made to be read as they arrive.
var streamType = regexp.MustCompile(`event-?stream|\bstream\+json|ndjson|jsonl|json-seq|mixed-replace|grpc`)

// receive reads the body of resp, since an answer that breaks off is no answer. It reads
// only the start of a stream, and of a body larger than the server keeps: another try
// could not fetch the rest of that.
func receive(resp *http.Response, p *policy.Policy) (_ *answer, err error) {
	const least = 1 << 20 // errors must be read even where little is kept

	a := &answer{Response: resp, open: true}
	a.retrace(p)
	switch name := mediaType(resp.Header); {
	case resp.Body == nil:
		resp.Body = http.NoBody
	case !isSuccess(resp.StatusCode) || resp.ContentLength >= 0:
	case streamType.MatchString(name):
		return a, nil
	case !isJSON(name): // only time shows whether it is a stream or a document
		resp.Body = newTimedBody(resp.Body, time.Second)
	}
	limit := max(p.MaxResponseBytes, least)
	a.head, err = io.ReadAll(io.LimitReader(resp.Body, max(limit, limit+1))) // the greater, in case of overflow
	if timed, ok := resp.Body.(*timedBody); ok {
		_ = timed.SetReadDeadline(time.Time{}) // it fails only at the end
	}
	if errors.Is(err, errSlow) || err == nil && int64(len(a.head)) > limit {
		return a, nil
	}
	a.cut()
	return a, err
}

// cut lets go of the connection, if a is not nil, and leaves as the body what has been read.
func (a *answer) cut() {
	if a != nil {
		_ = a.Body.Close()
		a.Body, a.open = io.NopCloser(bytes.NewReader(a.head)), false
	}
}

// A timedBody passes a body through a pipe, whose reads can give up and lose nothing.
type timedBody struct {
	net.Conn
	body io.Closer
	err  error // of the body, once the pipe has ended
}

var errSlow = errors.New("the body has not ended yet")

func newTimedBody(body io.ReadCloser, patience time.Duration) *timedBody {
	r, w := net.Pipe()
	_ = r.SetReadDeadline(time.Now().Add(patience)) // the pipe is open
	b := &timedBody{Conn: r, body: body}
	go func() {
		defer w.Close()
		_, b.err = io.Copy(w, body)
	}()
	return b
}

func (b *timedBody) Read(p []byte) (int, error) {
	n, err := b.Conn.Read(p)
	if errors.Is(err, io.EOF) {
		err = cmp.Or(b.err, err)
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		err = errSlow
	}
	return n, err
}

func (b *timedBody) Close() error { return cmp.Or(b.Conn.Close(), b.body.Close()) }

// A remainder is a body that is still on its way after the call has returned. It holds
// on to the request's, since a server may go on reading as long as it writes.
type remainder struct {
	rest    io.Reader
	body    io.Closer
	request *source
}

// Read implements [io.Reader].
func (r remainder) Read(p []byte) (int, error) {
	n, err := r.rest.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // only io.EOF itself ends a stream
		err = fmt.Errorf("%w: the answer broke off: %w", ErrOutcomeUnknown, err)
	}
	return n, err
}

// Close implements [io.Closer].
func (r remainder) Close() error {
	defer r.request.release()
	return r.body.Close()
}
