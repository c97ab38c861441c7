package keytext

import (
	"bytes"
	"cmp"
	"mime"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/oapi-idempotency/oapi-idempotency/policy"
)

// ParseBody is [Parse] for a key whose parts are at p.KeyFields in a body.
//
// It looks wherever a lenient handler would, so that none runs unprotected with a
// key in hand: names match in any letter case, as in encoding/json, and a body is
// JSON whatever its type, unless it is a form. One that does not parse is not valid.
//
// Each part is held to p's limits. A body that has only some of them is not valid
// either: those alone could be the same for different requests.
func ParseBody(contentType string, body []byte, p *policy.Policy) (key, asSent string, valid bool) {
	text := bytes.TrimSpace(body)
	if len(text) == 0 {
		return "", "", true
	}
	find := inJSON
	if mediaType, _, _ := mime.ParseMediaType(contentType); mediaType == "application/x-www-form-urlencoded" && text[0] != '{' {
		find = inForm
	}
	var parts, sent []string
	for _, pointer := range p.KeyFields {
		values, parses := find(body, slices.Collect(jsontext.Pointer(pointer).Tokens()))
		part, asSent, valid := agree(values, p, readValue)
		if !parses || !valid {
			return "", "", false
		}
		if part != "" {
			parts, sent = append(parts, part), append(sent, asSent)
		}
	}
	if len(parts) < len(p.KeyFields) {
		return "", "", len(parts) == 0
	}
	return Join(parts...), Join(sent...), true
}

// Join returns the key that some parts make. One part is itself the key, and several
// are a JSON array of strings, such as ["/shop","17"]. This is a stored format.
func Join(parts ...string) string {
	if len(parts) <= 1 {
		return strings.Join(parts, "")
	}
	escaped := make([]string, len(parts))
	for i, part := range parts {
		escaped[i] = escaper.Replace(part)
	}
	return `["` + strings.Join(escaped, `","`) + `"]`
}

var escaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func inForm(body []byte, path []string) (values []string, ok bool) {
	fields, err := url.ParseQuery(string(body))
	for name, sent := range fields {
		if len(path) == 1 && strings.EqualFold(name, path[0]) {
			values = append(values, sent...)
		}
	}
	return values, err == nil
}

// inJSON takes a string that is Unicode, an integer for its digits, and null for nothing.
func inJSON(body []byte, path []string) (values []string, ok bool) {
	spans, ok := Find(body, path, strings.EqualFold)
	for _, span := range spans {
		switch value := jsontext.Value(body[span.From:span.To]); {
		case value.Kind() == '"':
			text, err := jsontext.AppendUnquote(nil, value)
			values, ok = append(values, string(text)), ok && err == nil
		case value.Kind() == '0' && !bytes.ContainsAny(value, ".eE"):
			values = append(values, string(value))
		case value.Kind() != 'n':
			return nil, false
		}
	}
	return values, ok
}

// A Span is where a value is in a text.
type Span struct{ From, To int }

// Find returns the values at a path of names and indices in a JSON text, which repeated
// names can make several. same says which names count as the path's.
func Find(text []byte, path []string, same func(a, b string) bool) (found []Span, valid bool) {
	in := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	var search func(path []string, onPath bool) error
	search = func(path []string, onPath bool) error {
		kind := in.PeekKind()
		if !onPath || len(path) == 0 || kind != '{' && kind != '[' {
			value, err := in.ReadValue()
			if end := int(in.InputOffset()); err == nil && onPath && len(path) == 0 {
				found = append(found, Span{end - len(value), end})
			}
			return err
		}
		_, err := in.ReadToken()
		for i := 0; err == nil && in.PeekKind() != '}' && in.PeekKind() != ']'; i++ {
			name := jsontext.String(strconv.Itoa(i))
			if kind == '{' {
				name, err = in.ReadToken()
			}
			if err == nil {
				err = search(path[1:], same(name.String(), path[0]))
			}
		}
		_, closing := in.ReadToken()
		return cmp.Or(err, closing)
	}
	err := search(path, true)
	return found, err == nil && len(bytes.TrimLeft(text[in.InputOffset():], " \t\r\n")) == 0
}
