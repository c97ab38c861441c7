package verify

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/go-openapi/jsonpointer"

	"github.com/oapi-idempotency/oapi-idempotency/cmd/oapi-idempotency/internal/codegen/extension"
)

// A value is decoded JSON, with its numbers as they were written (json.Number).
// It is never changed in place.
type value = any

// A path leads into a value, by the names of members and the indexes of elements.
type path []string

func pathOf(pointer string) path { return slices.Collect(jsontext.Pointer(pointer).Tokens()) }

func (p path) String() string {
	var pointer jsontext.Pointer
	for _, step := range p {
		pointer = pointer.AppendToken(step)
	}
	return string(pointer)
}

// within reports whether p is one of the places that pointers name, or inside one.
func (p path) within(pointers ...string) bool {
	return slices.ContainsFunc(pointers, func(outer string) bool {
		return strings.HasPrefix(p.String()+"/", outer+"/")
	})
}

func decode(text []byte) (v value, err error) {
	if err := json.Unmarshal(text, new(json.RawMessage)); err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	err = decoder.Decode(&v)
	return v, err
}

// encode writes the members of objects in the order of their names.
func encode(v value) []byte { return []byte(extension.JSONText(v)) }

// encodeReversed writes members in the opposite order, and with spaces.
func encodeReversed(v value) string {
	var parts []string
	switch v := v.(type) {
	case map[string]value:
		for _, name := range slices.Backward(slices.Sorted(maps.Keys(v))) {
			parts = append(parts, string(encode(name))+": "+encodeReversed(v[name]))
		}
		return "{ " + strings.Join(parts, ", ") + " }"
	case []value:
		for _, element := range v {
			parts = append(parts, encodeReversed(element))
		}
		return "[ " + strings.Join(parts, ", ") + " ]"
	}
	return string(encode(v))
}

// plain returns a scalar as a form or a URL has it.
func plain(v value) string {
	if text, ok := v.(string); ok || v == nil {
		return text
	}
	return string(encode(v))
}

// A leaf is a scalar in a value, and its place.
type leaf struct {
	at    path
	value value
}

// leaves returns them in the order in which encode writes them.
func leaves(v value, at ...string) (all []leaf) {
	switch v := v.(type) {
	case map[string]value:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			all = append(all, leaves(v[name], append(at, name)...)...)
		}
	case []value:
		for i, element := range v {
			all = append(all, leaves(element, append(at, strconv.Itoa(i))...)...)
		}
	default:
		return []leaf{{slices.Clone(at), v}}
	}
	return all
}

// get returns what is at p, or nil.
func get(v value, p path) value {
	pointer, _ := jsonpointer.New(p.String()) // a path always makes one
	found, _, _ := pointer.Get(v)
	return found
}

// set returns v with scalar at p, adding objects on the way. A nil scalar removes a member.
func set(v value, p path, scalar value) value {
	if len(p) == 0 {
		return scalar
	}
	list, _ := v.([]value)
	if i, err := strconv.Atoi(p[0]); err == nil && 0 <= i && i < len(list) {
		list = slices.Clone(list)
		list[i] = set(list[i], p[1:], scalar)
		return list
	}
	old, _ := v.(map[string]value)
	object := map[string]value{}
	maps.Copy(object, old)
	if object[p[0]] = set(old[p[0]], p[1:], scalar); object[p[0]] == nil {
		delete(object, p[0])
	}
	return object
}
