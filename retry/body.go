package retry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"reflect"
	"strings"
	"sync"
)

// smallBody is the size up to which a body is simply copied. That also serves the
// files, such as those of /proc, that do not know their size.
const smallBody = 256 << 10

// A source is a body that stays where the caller has it: a file, or bytes in memory.
// Its zero value has nothing to do.
type source struct {
	mu     sync.Mutex // a try may still be reading when the next begins
	reader io.ReadSeeker
	closer io.Closer   // nil once released
	was    fs.FileInfo // if it is a file
}

// makeRepeatable gives req a GetBody from which every try gets the same bytes. It copies
// a large body only if that cannot be read again. It looks at the body before GetBody,
// which an editor that replaces the body leaves stale.
func (s *source) makeRepeatable(req *http.Request) error {
	content := unwrap(req.Body)
	if buffer, ok := content.(*bytes.Buffer); ok && buffer.Len() > smallBody {
		content = bytes.NewReader(buffer.Next(buffer.Len())) // its owner expects it to be left empty
	}
	if reader, ok := content.(io.ReadSeeker); ok {
		if start, size := extent(reader); size > smallBody {
			s.reader, s.closer, s.was, req.ContentLength = reader, req.Body, stat(reader), size
			req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(io.NewSectionReader(s, start, size)), nil }
			return nil
		}
	}
	if hasOwnGetBody(req) {
		_ = req.Body.Close()
		return nil
	}
	data, err := drain(req)
	setBody(req, data)
	return err
}

// unwrap returns the reader that [http.NewRequest] has hidden in an [io.NopCloser].
// net/http finds it in the same way.
func unwrap(body io.Reader) io.Reader {
	switch reflect.TypeOf(body) {
	case reflect.TypeOf(io.NopCloser(nil)), reflect.TypeOf(io.NopCloser(new(strings.Reader))):
		if inner, ok := reflect.ValueOf(body).Field(0).Interface().(io.Reader); ok {
			return unwrap(inner)
		}
	}
	return body
}

// extent returns what is left of r, and leaves it where it stands.
func extent(r io.Seeker) (start, size int64) {
	start, err := r.Seek(0, io.SeekCurrent)
	if err != nil {
		return 0, 0 // a pipe or a terminal
	}
	end, _ := r.Seek(0, io.SeekEnd)    // what cannot say is copied
	_, _ = r.Seek(start, io.SeekStart) // it has just been there
	return start, end - start
}

func stat(r io.Reader) fs.FileInfo {
	if file, ok := r.(fs.File); ok {
		info, _ := file.Stat() // nil if it fails
		return info
	}
	return nil
}

// ReadAt implements [io.ReaderAt].
func (s *source) ReadAt(p []byte, offset int64) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closer == nil {
		return 0, fs.ErrClosed
	}
	_, err := s.reader.Seek(offset, io.SeekStart)
	if err == nil {
		_, err = io.ReadFull(s.reader, p)
	}
	if err != nil {
		return 0, Permanent(unreadable(err))
	}
	return len(p), nil
}

// unchanged fails if a file has been written to since the call began.
func (s *source) unchanged() error {
	if s.was == nil {
		return nil
	}
	if now := stat(s.reader); now == nil || now.Size() != s.was.Size() || !now.ModTime().Equal(s.was.ModTime()) {
		return errors.New("the request's body cannot be sent again: its file has changed")
	}
	return nil
}

// release closes the body. Nothing reads it afterwards, so the caller can reuse it.
func (s *source) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closer != nil {
		_ = s.closer.Close()
		s.closer = nil
	}
}

// hasOwnGetBody reports whether the caller has said how to read a large body again.
// The GetBody of [http.NewRequest] does not count: had the body for which that was
// made not been replaced, it would have served as a source.
func hasOwnGetBody(req *http.Request) bool {
	if req.Body == nil || req.GetBody == nil || req.ContentLength <= smallBody {
		return false
	}
	again, err := req.GetBody()
	if err != nil {
		return false
	}
	defer again.Close()
	switch unwrap(again).(type) {
	case *bytes.Reader, *strings.Reader:
		return false
	}
	return true
}

func setBody(req *http.Request, data []byte) {
	req.ContentLength = int64(len(data))
	req.GetBody = func() (io.ReadCloser, error) {
		if len(data) == 0 {
			return http.NoBody, nil
		}
		return io.NopCloser(bytes.NewReader(data)), nil
	}
}

// drain reads and closes the body of req. It closes it early if the context ends,
// which interrupts the read of a pipe whose writer has stalled.
func drain(req *http.Request) ([]byte, error) {
	ctx, body := req.Context(), req.Body
	if body == nil || body == http.NoBody {
		return nil, nil
	}
	stop := context.AfterFunc(ctx, func() { _ = body.Close() })
	data, err := io.ReadAll(body)
	if !stop() {
		return nil, unreadable(context.Cause(ctx))
	}
	_ = body.Close()
	if err != nil {
		return nil, unreadable(err)
	}
	if len(data) == 0 && req.ContentLength > 0 { // sent without its body, it would be another write
		return nil, fmt.Errorf("the request's body of %d bytes has been read already; an editor that reads it must put it back", req.ContentLength)
	}
	return data, nil
}

func unreadable(err error) error {
	return fmt.Errorf("reading the request's body: %w", err)
}
