package httpcheck

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
)

// maxBody is the most that is kept of an answer, compressed or not.
const maxBody = 1 << 20

// A tap passes an answer on as it comes, and keeps a copy if it is an error.
type tap struct {
	http.ResponseWriter
	status int
	header http.Header
	body   []byte // at most maxBody and one byte
}

func (t *tap) failed() bool { return t.status >= http.StatusBadRequest }

// Unwrap is for [http.ResponseController].
func (t *tap) Unwrap() http.ResponseWriter { return t.ResponseWriter }

// Flush is for code that looks for an [http.Flusher] itself.
func (t *tap) Flush() {
	t.status = max(t.status, http.StatusOK)
	_ = http.NewResponseController(t.ResponseWriter).Flush()
}

// Hijack is for code that looks for an [http.Hijacker] itself.
func (t *tap) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return http.NewResponseController(t.ResponseWriter).Hijack()
}

// CloseNotify is for Gin, whose Stream panics without it.
func (t *tap) CloseNotify() <-chan bool {
	if w, ok := t.ResponseWriter.(interface{ CloseNotify() <-chan bool }); ok {
		return w.CloseNotify()
	}
	return nil
}

// WriteHeader notes the final status, and the headers of an error.
func (t *tap) WriteHeader(status int) {
	if t.status < http.StatusOK { // a 1xx is not final
		if t.status = status; t.failed() {
			t.header = t.Header().Clone()
		}
	}
	t.ResponseWriter.WriteHeader(status)
}

func (t *tap) Write(p []byte) (int, error) {
	t.status = max(t.status, http.StatusOK)
	if t.failed() {
		t.body = append(t.body, p[:min(len(p), maxBody+1-len(t.body))]...)
	}
	return t.ResponseWriter.Write(p)
}

// content returns the body as a client would decode it.
func (t *tap) content() (body []byte, err error) {
	switch encoding := t.header.Get("Content-Encoding"); {
	case encoding == "" || len(t.body) > maxBody:
		body = t.body
	case encoding != "gzip":
		err = fmt.Errorf("its Content-Encoding is %q, not gzip", encoding)
	default:
		var plain io.Reader
		if plain, err = gzip.NewReader(bytes.NewReader(t.body)); err == nil {
			body, err = io.ReadAll(io.LimitReader(plain, maxBody+1))
		}
	}
	if len(body) > maxBody {
		return nil, errors.New("it is larger than 1 MiB")
	}
	return body, err
}
