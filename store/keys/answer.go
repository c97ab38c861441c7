package keys

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"mime"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/oapi-idempotency/oapi-idempotency/internal/format/answer"
	"github.com/oapi-idempotency/oapi-idempotency/internal/format/result"
)

// An Answer is an HTTP response as a key replays it.
type Answer struct {
	Status int
	// Header is what the handler set, and not what middleware adds to every response.
	// An answer with a body needs a Content-Type.
	Header http.Header
	Body   []byte
	// RequestID is the first request's id. [Manager.Resolve] defaults it to that of
	// the attempt, or of the answer that it replaces.
	RequestID string
}

// A Result is how the call of a function ended. One of its fields is set.
type Result struct {
	// Value is what the function returned.
	Value json.RawMessage
	// Final is the text of its final error.
	Final string
}

// decode adds a record's answer or result, unless that is the mark of a missing one.
func (info *Info) decode(data []byte) {
	if result.Is(data) {
		stored, err := result.Decode(data)
		switch info.Function, info.AnswerErr = true, err; {
		case err != nil || stored.Kind == result.Erased:
		case stored.Kind == result.Final:
			info.Result = &Result{Final: string(stored.Text)}
		default:
			info.Result = &Result{Value: slices.Clone(stored.Text)}
		}
		return
	}
	stored, err := answer.Decode(data)
	if info.AnswerErr = err; err != nil || stored.Status == 0 {
		return
	}
	info.Answer = &Answer{Status: stored.Status, Header: http.Header{}, Body: slices.Clone(stored.Body), RequestID: stored.RequestID}
	for _, f := range stored.Header {
		for _, value := range f.Values {
			info.Answer.Header.Add(f.Name, value)
		}
	}
}

func (r Result) encode() ([]byte, error) {
	switch {
	case (r.Value == nil) == (r.Final == ""):
		return nil, errors.New("it needs a value or a final error, and not both")
	case r.Value == nil:
		return result.Result{Kind: result.Final, Text: []byte(r.Final)}.Encode(), nil
	}
	if err := json.Unmarshal(r.Value, new(json.RawMessage)); err != nil {
		return nil, fmt.Errorf("its value is not JSON: %w", err)
	}
	return result.Result{Kind: result.Value, Text: r.Value}.Encode(), nil
}

// storable refuses an answer that a client would not get as it is, or could not read.
func (a Answer) storable() (answer.Answer, error) {
	stored, header := answer.Answer{Status: a.Status, RequestID: a.RequestID, Body: a.Body}, http.Header{}
	for name, values := range a.Header {
		for _, value := range values {
			header.Add(name, value) // in its canonical form
		}
	}
	for _, name := range slices.Sorted(maps.Keys(header)) {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(strings.Join(header[name], "")) {
			return stored, fmt.Errorf("its header %q has a character that HTTP does not allow", name)
		}
		if answer.Personal(name) || name == "Content-Length" || name == "Trailer" {
			return stored, fmt.Errorf("it has the header %s, which is never replayed", name)
		}
		// CORS and compression add to Vary as well.
		stored.Header = append(stored.Header, answer.Field{Name: name, Values: header[name], Add: name == "Vary"})
	}
	mediaType, _, _ := mime.ParseMediaType(header.Get("Content-Type"))
	isJSON := mediaType == "application/json" || strings.HasSuffix(mediaType, "+json")
	switch {
	case a.Status < 200 || a.Status > 599:
		return stored, fmt.Errorf("its status is %d, and must be from 200 to 599", a.Status)
	case !httpguts.ValidHeaderFieldValue(a.RequestID):
		return stored, errors.New("its request id has a control character")
	case len(a.Body) == 0:
	case a.Status == http.StatusNoContent || a.Status == http.StatusNotModified:
		return stored, fmt.Errorf("it has a body, which status %d does not allow", a.Status)
	case mediaType == "":
		return stored, errors.New("it has a body, but no valid Content-Type")
	case isJSON && header.Get("Content-Encoding") == "":
		if err := json.Unmarshal(a.Body, new(json.RawMessage)); err != nil {
			return stored, fmt.Errorf("its Content-Type is %s, but its body is not JSON: %w", mediaType, err)
		}
	}
	return stored, nil
}
