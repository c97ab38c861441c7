package retry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// makeRepeatable reads the body of req into memory, so that every try can send
// the same bytes, and refuses a request that no try could send.
func makeRepeatable(req *http.Request) error {
	body, err := drain(req.Context(), req.Body)
	if err != nil {
		return fmt.Errorf("reading the request's body: %w", err)
	}
	req.ContentLength = int64(len(body))
	req.GetBody = func() (io.ReadCloser, error) {
		if len(body) == 0 {
			return http.NoBody, nil
		}
		return io.NopCloser(bytes.NewReader(body)), nil
	}
	return checkHeader(req.Header)
}

// drain reads and closes body. It closes it early if ctx ends, which interrupts
// the read of a pipe whose writer has stalled.
func drain(ctx context.Context, body io.ReadCloser) ([]byte, error) {
	if body == nil {
		return nil, nil
	}
	stop := context.AfterFunc(ctx, func() { _ = body.Close() })
	data, err := io.ReadAll(body)
	if !stop() {
		return nil, context.Cause(ctx)
	}
	_ = body.Close()
	return data, err
}

// checkHeader finds what net/http would refuse on every try, in an error that
// cannot be told from a lost answer: usually a token or key that ends in a newline.
func checkHeader(h http.Header) error {
	isControl := func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }
	for name, values := range h {
		if strings.ContainsFunc(strings.Join(values, ""), isControl) {
			return fmt.Errorf("the %s header has a control character in it", name)
		}
	}
	return nil
}

// bufferAnswer reads the body of resp, since an answer that breaks off is no
// answer, and leaves it to be read again. Of a body larger than the server keeps
// for a replay it reads only the start: another try could not fetch the rest.
func bufferAnswer(resp *http.Response, kept int64) ([]byte, error) {
	const least = 1 << 20 // errors must be read even where little is kept

	if resp.Body == nil {
		resp.Body = http.NoBody
	}
	limit := max(kept, least)
	body, err := io.ReadAll(io.LimitReader(resp.Body, max(limit, limit+1))) // the greater, in case of overflow
	if err == nil && int64(len(body)) > limit {
		resp.Body = longBody{io.MultiReader(bytes.NewReader(body), resp.Body), resp.Body}
		return body, nil
	}
	_ = resp.Body.Close()
	if err != nil {
		return nil, brokeOff(err)
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return body, nil
}

// A longBody is an answer whose end is still on its way.
type longBody struct {
	rest io.Reader
	io.Closer
}

// Read implements [io.Reader].
func (b longBody) Read(p []byte) (int, error) {
	n, err := b.rest.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("%w: %w", ErrOutcomeUnknown, brokeOff(err))
	}
	return n, err
}

func brokeOff(err error) error {
	return fmt.Errorf("the answer broke off: %w", err)
}
