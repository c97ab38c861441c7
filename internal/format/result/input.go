package result

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	jsonv2 "github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/oapi-idempotency/oapi-idempotency/internal/format/whole"
	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// Fingerprint hashes a function's input as JSON, whose members count in no order, and
// not at all if they are zero. So a type can gain a field, or have its fields moved.
// It fails for an input of which JSON would lose a part.
func Fingerprint[In any](input In) (store.Fingerprint, error) {
	if _, err := whole.Encode(input); err != nil {
		return store.Fingerprint{}, err
	}
	// A zero time or UUID does not look zero in JSON.
	text, err := jsonv2.Marshal(&input, jsonv1.DefaultOptionsV1(), jsonv2.OmitZeroStructFields(true))
	if err != nil {
		return store.Fingerprint{}, err
	}
	var tree any
	d := json.NewDecoder(bytes.NewReader(text))
	d.UseNumber()
	if err := d.Decode(&tree); err != nil {
		return store.Fingerprint{}, err
	}
	canonical, _ := appendValue(make([]byte, 0, 2*len(text)), tree)
	sum := sha256.Sum256(canonical)
	return store.Fingerprint(sum[:]), nil
}

// appendValue writes v in a form that does not depend on how a release of Go escapes
// JSON, and reports whether v is zero.
func appendValue(b []byte, v any) (_ []byte, zero bool) {
	switch v := v.(type) {
	case map[string]any:
		b, zero = append(b, '{'), true
		for _, name := range slices.Sorted(maps.Keys(v)) {
			if member, empty := appendValue(appendString(b, name), v[name]); !empty {
				b, zero = member, false
			}
		}
		return append(b, '}'), zero
	case []any:
		b = append(b, '[')
		for _, element := range v {
			b, _ = appendValue(b, element)
		}
		return append(b, ']'), len(v) == 0
	case string:
		return appendString(b, v), v == ""
	case json.Number:
		return append(append(b, v...), ','), v == "0"
	case bool:
		return append(strconv.AppendBool(b, v), ','), !v
	default:
		return append(b, "null,"...), true
	}
}

func appendString(b []byte, s string) []byte {
	return append(append(strconv.AppendInt(append(b, '"'), int64(len(s)), 10), ':'), s...)
}
