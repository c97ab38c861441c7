package retry

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"

	"github.com/oapi-idempotency/oapi-idempotency/internal/format/keytext"
)

// isKey tells a key from the zero value of a generated parameter, quoted or not.
// A server would run each try with a blank key anew.
func isKey(s string) bool {
	s = strings.TrimSpace(keytext.Unquote(strings.TrimSpace(s)))
	return s != "" && s != uuid.Nil.String()
}

// chooseKey settles on the key from [Key], else the request's own, else a random one. One
// that the client has not made may have been sent before, and so is in doubt from the start.
func (x *exchange) chooseKey(own string) error {
	const leastRandomLength = 11 // the fewest letters and digits that hold 64 bits

	if isKey(own) {
		x.Key, x.inDoubt = cmp.Or(x.Key, own), true
	}
	if x.Key != "" {
		return nil
	}
	if length := x.op.Policy.MaxKeyLength; length < leastRandomLength {
		return fmt.Errorf("random keys of %d characters could collide; give one with retry.Key", length)
	}
	x.Key = x.op.newKey()
	return nil
}

// prepare puts the call's key in its request, and lets the body be sent again.
func (x *exchange) prepare() (err error) {
	switch p := x.op.Policy; {
	case len(p.KeyFields) > 0:
		return x.prepareBody()
	case p.KeyQuery != "":
		s := formSlot(x.req.URL.RawQuery, p.KeyQuery)
		err = x.chooseKey(s.value)
		x.req.URL.RawQuery = s.with(x.Key)
	default:
		err = x.chooseKey(x.req.Header.Get(p.Header))
		x.req.Header.Set(p.Header, keytext.Line(strings.Trim(x.Key, " \t"), p)) // as HTTP would trim it
	}
	if err != nil {
		return err
	}
	return x.body.makeRepeatable(x.req)
}

// prepareBody is prepare for a key in the body, which it reads into memory. A key of several
// fields, or an integer, is the caller's own data, which the client does not make up.
func (x *exchange) prepareBody() error {
	body, err := drain(x.req)
	if err != nil {
		return err
	}
	if len(body) == 0 && x.req.Header.Get("Content-Type") == "" {
		x.req.Header.Set("Content-Type", "application/json")
	}
	var s slot
	var parts []string
	pointers := x.op.Policy.KeyFields
	for _, pointer := range pointers {
		s, err = findSlot(mediaType(x.req.Header), body, slices.Collect(jsontext.Pointer(pointer).Tokens()))
		if err == nil && len(pointers) > 1 && !isKey(s.value) {
			err = errors.New("it is blank, and the client makes no key of several fields")
		}
		if err != nil {
			return fmt.Errorf("the key at %s in the body: %w", pointer, err)
		}
		s.integer = s.integer || slices.Contains(x.op.Policy.IntegerKeyFields, pointer)
		parts = append(parts, s.value)
	}
	own := keytext.Join(parts...)
	if s.integer && own == "0" { // the zero of a generated type
		own = ""
	}
	switch err := x.chooseKey(own); {
	case err != nil:
		return err
	case x.Key == own:
	case len(parts) > 1, s.integer && !integer.MatchString(x.Key):
		return fmt.Errorf("the key is the caller's to set, at %s in the body", strings.Join(pointers, " and "))
	default:
		body = []byte(s.with(x.Key))
	}
	setBody(x.req, body)
	return nil
}

var integer = regexp.MustCompile(`^-?(0|[1-9]\d*)$`)

// A slot is where a form or a JSON text has a key, or would.
type slot struct {
	value         string // what the caller put there, if anything
	before, after string
	form, integer bool
}

// with returns the whole with key there, and all else as it was.
func (s slot) with(key string) string {
	if s.form {
		key = url.QueryEscape(key)
	} else if !s.integer {
		key = quote(key)
	}
	return s.before + key + s.after
}

func quote(s string) string {
	quoted, _ := json.Marshal(s) // strings never fail
	return string(quoted)
}

func findSlot(mediaType string, body []byte, path []string) (slot, error) {
	switch {
	case mediaType == "application/x-www-form-urlencoded" && len(path) == 1:
		return formSlot(string(body), path[0]), nil
	case !isJSON(mediaType):
		return slot{}, fmt.Errorf("a body of type %q has no such place", mediaType)
	case len(body) == 0:
		body = []byte("{}")
	}
	return jsonSlot(body, path, "", "")
}

func formSlot(form, name string) slot {
	s, others := slot{form: true}, []string(nil)
	for pair := range strings.SplitSeq(form, "&") {
		parsed, _ := url.ParseQuery(pair) // what does not parse is the server's to refuse
		if value, ok := parsed[name]; ok && !isKey(s.value) {
			s.value = value[0]
		} else if !ok && pair != "" {
			others = append(others, pair)
		}
	}
	s.before = strings.Join(append(others, url.QueryEscape(name)+"="), "&")
	return s
}

// jsonSlot finds as much of path as doc has. The rest becomes objects around the key, of
// which opening and closing are the text so far.
func jsonSlot(doc []byte, path []string, opening, closing string) (s slot, err error) {
	found, valid := keytext.Find(doc, path, func(a, b string) bool { return a == b })
	if last := len(path) - 1; !valid {
		return s, errors.New("it is not valid JSON")
	} else if len(found) == 0 {
		return jsonSlot(doc, path[:last], "{"+quote(path[last])+":"+opening, closing+"}")
	}
	from, to := found[0].From, found[0].To
	s.before, s.after = string(doc[:from])+opening, closing+string(doc[to:])
	switch value := string(doc[from:to]); {
	case value == "null":
	case opening == "" && integer.MatchString(value):
		s.value, s.integer = value, true
	case opening == "" && value[0] == '"':
		err = json.Unmarshal(doc[from:to], &s.value)
	case opening == "":
		err = errors.New("the value there is not a string or an integer")
	case value[0] != '{':
		err = errors.New("what should hold it is not an object")
	case strings.TrimSpace(value[1:]) != "}": // its own members follow the new one
		s.after = closing[1:] + "," + string(doc[from+1:])
	}
	return s, err
}
