package policy

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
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
	in := json.NewDecoder(strings.NewReader(e.Envelope.Body))
	in.UseNumber()
	values := map[json.Token]json.Token{"$status": e.Status, "$code": e.Code, "$message": e.Message, "$requestId": requestID}
	return []byte(cmp.Or(fill(in, values), "null")), nil
}

// fill returns the next value with its placeholders replaced, or "" if it is to be left
// out. The text is valid JSON, so neither reading a token nor writing it back can fail.
func fill(in *json.Decoder, values map[json.Token]json.Token) string {
	token, _ := in.Token()
	opening, isList := token.(json.Delim)
	switch value, isPlaceholder := values[token]; {
	case token == "$requestId" && value == "":
		return ""
	case isPlaceholder:
		return marshal(value)
	case !isList:
		return marshal(token)
	}
	var items []string
	for in.More() {
		var name string
		if opening == '{' {
			token, _ = in.Token()
			name = marshal(token) + ":"
		}
		if value := fill(in, values); value != "" {
			items = append(items, name+value)
		}
	}
	closing, _ := in.Token()
	return fmt.Sprint(opening) + strings.Join(items, ",") + fmt.Sprint(closing)
}

func marshal(token json.Token) string {
	text, _ := json.Marshal(token)
	return string(text)
}
