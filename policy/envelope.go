package policy

import (
	"bytes"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
)

// An Envelope is the shape of an error's body.
type Envelope struct {
	ContentType string
	// Body is JSON text. Wherever a whole string value in it is "$status",
	// "$code", "$message" or "$requestId", [Error.Render] fills that in.
	Body string
}

// Render returns the error's body, with members in the envelope's order. When
// requestID is empty, the members and elements that would hold it are left out.
// It fails only if the envelope is not JSON.
func (e Error) Render(requestID string) ([]byte, error) {
	if !json.Valid([]byte(e.Envelope.Body)) {
		return nil, errors.New("the envelope's body is not JSON")
	}
	f := filler{Error: e, requestID: requestID, in: json.NewDecoder(strings.NewReader(e.Envelope.Body))}
	f.in.UseNumber()
	if body := f.value(); body != nil {
		return body, nil
	}
	return []byte("null"), nil
}

// A filler copies an envelope token by token. The envelope is valid JSON, so
// neither reading a token nor writing it back can fail.
type filler struct {
	Error
	requestID string
	in        *json.Decoder
}

// value returns the next value, filled in, or nil if it is to be left out.
func (f *filler) value() []byte {
	token, _ := f.in.Token()
	switch token {
	case json.Delim('{'):
		return f.list("{", f.member, "}")
	case json.Delim('['):
		return f.list("[", f.value, "]")
	case "$status":
		return strconv.AppendInt(nil, int64(f.Status), 10)
	case "$code":
		return marshal(f.Code)
	case "$message":
		return marshal(f.Message)
	case "$requestId":
		if f.requestID == "" {
			return nil
		}
		return marshal(f.requestID)
	}
	return marshal(token)
}

func (f *filler) member() []byte {
	name, _ := f.in.Token()
	value := f.value()
	if value == nil {
		return nil
	}
	return append(append(marshal(name), ':'), value...)
}

func (f *filler) list(opening string, next func() []byte, closing string) []byte {
	var items [][]byte
	for f.in.More() {
		if item := next(); item != nil {
			items = append(items, item)
		}
	}
	_, _ = f.in.Token()
	return []byte(opening + string(bytes.Join(items, []byte(","))) + closing)
}

func marshal(token json.Token) []byte {
	text, _ := json.Marshal(token)
	return text
}
