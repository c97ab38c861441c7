package verify

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/getkin/kin-openapi/openapi3"
	"golang.org/x/net/http/httpguts"
)

const maxBodyBytes = 1 << 20

// setBodies takes the bodies from the flags, and the usual one otherwise from the spec.
func (s *subject) setBodies(blank body, required bool, hidden *secrets) error {
	if !httpguts.ValidHeaderFieldValue(blank.contentType) {
		return errors.New("the content type does not fit on one line of a header")
	}
	var errs [2]error
	s.changed, errs[0] = readBody("-changed-body", s.opts.changed, blank, hidden)
	s.refused, errs[1] = readBody("-refused-body", s.opts.refused, blank, hidden)
	given, err := readBody("-body", s.opts.body, blank, hidden)
	if given == nil && err == nil && blank.media != nil {
		given, err = s.exampleBody(blank, required)
	}
	if given != nil {
		s.usual.body = *given
	}
	if err := errors.Join(err, errs[0], errs[1]); err != nil {
		return err
	}
	syntax, keyed := s.usual.body.syntax(), s.keyed(s.usual.body, s.newKey())
	for _, pointer := range s.Policy.KeyFields {
		if syntax != jsonSyntax && syntax != formSyntax || get(keyed.value, pathOf(pointer)) == nil {
			return fmt.Errorf("needs a JSON or form -body, with a place for the key at %s", pointer)
		}
	}
	return nil
}

// blankBody sets the schema, and returns a body that has only its type, and whether the spec requires one.
func (s *subject) blankBody() (b body, required bool) {
	content := s.Body().Content
	declared := slices.Sorted(maps.Keys(content))
	slices.SortStableFunc(declared, func(a, b string) int { return cmp.Compare(syntaxOf(a), syntaxOf(b)) })
	declared = slices.DeleteFunc(declared, func(contentType string) bool { return strings.Contains(contentType, "*") })
	b.contentType = cmp.Or(s.opts.contentType, s.usual.header.Get("Content-Type"), append(declared, "application/json")[0])
	if b.media = content.Get(b.contentType); b.media != nil && b.media.Schema != nil {
		s.schema = b.media.Schema.Value
	}
	s.usual.header.Del("Content-Type")
	return b, s.Body().Required || len(s.Policy.KeyFields) > 0
}

// exampleBody prefers an example that fits the schema. Real specs have many that
// do not, so of the rest the server is the judge.
func (s *subject) exampleBody(b body, required bool) (*body, error) {
	composed, lacking := compose(b.media.Schema, nil)
	if lacking = slices.DeleteFunc(lacking, func(pointer string) bool { return s.keyAt != nil && pointer == s.keyAt.String() }); len(lacking) > 0 {
		composed = nil
	}
	all := examples(b.media.Example, b.media.Examples, composed)
	if b.syntax() == opaque {
		all = slices.DeleteFunc(all, func(v value) bool { _, isText := v.(string); return !isText })
	}
	switch {
	case len(all) == 0 && !required && s.schema == nil:
		return nil, nil
	case len(all) == 0:
		return nil, fmt.Errorf("needs -body, as the spec has no example of %s", cmp.Or(strings.Join(lacking, ", "), "one in "+b.contentType))
	}
	b.value = all[max(0, slices.IndexFunc(all, s.allows))]
	if text, isText := b.value.(string); isText {
		return parseBody("the spec's example", []byte(text), b)
	}
	return &b, nil
}

// allows reports whether the spec's schema allows a body, once it has its key.
func (s *subject) allows(v value) bool {
	if s.schema == nil {
		return true
	}
	var floats any // kin-openapi compares enums as float64
	_ = json.Unmarshal(encode(s.keyed(body{value: v}, s.newKey()).value), &floats)
	options := []openapi3.SchemaValidationOption{openapi3.VisitAsRequest(), openapi3.FailFast()}
	if s.doc.IsOpenAPI31OrLater() {
		options = append(options, openapi3.EnableJSONSchema2020())
	}
	return s.schema.VisitJSON(floats, options...) == nil
}

// readBody returns nil if the flag was not given.
func readBody(flag, argument string, blank body, hidden *secrets) (b *body, err error) {
	text := []byte(argument)
	if name, isFile := strings.CutPrefix(argument, "@"); isFile {
		if text, err = os.ReadFile(name); err != nil {
			return nil, fmt.Errorf("%s: %w", flag, err)
		} else if len(text) > maxBodyBytes {
			return nil, fmt.Errorf("%s: %s is larger than %d MiB, which is the limit", flag, name, maxBodyBytes>>20)
		}
	} else if argument == "" {
		return nil, nil
	}
	if b, err = parseBody(flag, text, blank); err == nil {
		hidden.addMembers(b.value)
	}
	return b, err
}

// parseBody takes a form as name=value&… or as a JSON object, and a multipart body
// as a JSON object.
func parseBody(source string, text []byte, b body) (_ *body, err error) {
	if b.syntax() == opaque {
		b.value, b.raw = nil, text
		return &b, nil
	}
	text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\uFEFF")))
	switch isObject := bytes.HasPrefix(text, []byte("{")); {
	case !utf8.Valid(text) || bytes.Contains(text, []byte{0}):
		err = errors.New("it is not UTF-8")
	case b.syntax() == formSyntax && !isObject:
		b.value, err = parseForm(string(text))
	case b.syntax() == multipartSyntax && !isObject:
		err = errors.New("give its parts as a JSON object, or its boundary in -content-type")
	default:
		b.value, err = decode(text)
	}
	if err != nil {
		return nil, fmt.Errorf("%s cannot be read as %s: %w", source, b.contentType, err)
	}
	return &b, nil
}
