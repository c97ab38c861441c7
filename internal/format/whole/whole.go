// Package whole is JSON for values that a later attempt must get back as they were:
// the results of steps, and the inputs and results of functions.
package whole

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
)

// Encode returns v as JSON. It fails, and names the field, if [Decode] would not
// bring all of v back.
//
// These are no loss: a field tagged `json:"-"`, whatever a type's own marshalling
// leaves out, the bookkeeping in a protobuf message, nil for empty, and the type of
// a value inside an interface.
func Encode[T any](v T) ([]byte, error) {
	text, err := roundTrip(reflect.ValueOf(&v).Elem())
	if err != nil {
		return nil, fmt.Errorf("a %v does not go to JSON and back: %w", reflect.TypeFor[T](), err)
	}
	return text, nil
}

// Decode reads what [Encode] returned. T may have gained fields since. If it has lost
// one that is an error, or a renamed field would come back empty.
func Decode[T any](text []byte) (T, error) {
	var v, none T
	if err := decode(text, &v); err != nil {
		return none, fmt.Errorf("it does not decode as %v: %w", reflect.TypeFor[T](), err)
	}
	return v, nil
}

func decode(text []byte, into any) error {
	d := json.NewDecoder(bytes.NewReader(text))
	d.DisallowUnknownFields()
	d.UseNumber()
	return d.Decode(into)
}

// encode calls the methods of a pointer to v where encoding/json would.
func encode(v reflect.Value) ([]byte, error) {
	if v.CanAddr() {
		v = v.Addr()
	}
	return json.Marshal(v.Interface())
}

func roundTrip(v reflect.Value) ([]byte, error) {
	text, err := encode(v)
	if err != nil {
		return nil, err
	}
	back := reflect.New(v.Type())
	if err := decode(text, back.Interface()); err != nil {
		return nil, err
	}
	return text, compare(v, back.Elem())
}

var (
	errDropped    = errors.New("it would come back changed; look for text that is not UTF-8, or two fields with one name in JSON")
	errUnexported = errors.New("it is not exported; export it, or tag it `json:\"-\"` if it may be lost")
)

// compare fails if back, which has the type of v, lacks any of it.
func compare(v, back reflect.Value) error {
	switch kind := v.Kind(); {
	case empty(v):
	case kind == reflect.Interface:
		if back.IsNil() && !empty(v.Elem()) && !encodeAlike(v, back) {
			return errDropped
		}
		return compareLoosely(v.Elem(), back.Elem())
	case kind == reflect.Pointer && !back.IsNil():
		return compare(v.Elem(), back.Elem())
	case kind == reflect.Pointer || marshalsItself(v):
		if back.IsZero() && !encodeAlike(v, back) {
			return errDropped
		}
	case kind == reflect.Struct:
		return compareFields(v, back)
	case kind == reflect.Slice, kind == reflect.Array, kind == reflect.Map:
		return compareElements(v, back)
	case !v.Comparable() || !v.Equal(back):
		return errDropped
	}
	return nil
}

// compareLoosely is for where back may be missing, or have another type.
func compareLoosely(v, back reflect.Value) (err error) {
	switch {
	case back.IsValid() && back.Type() == v.Type():
		err = compare(v, back)
	case !marshalsItself(v):
		_, err = roundTrip(v)
	}
	return err
}

func compareElements(v, back reflect.Value) error {
	switch {
	case v.Len() != back.Len():
		return errDropped
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		return nil
	}
	for key, element := range v.Seq2() {
		var other reflect.Value
		if v.Kind() != reflect.Map {
			other = back.Index(int(key.Int()))
		} else if other = back.MapIndex(key); !other.IsValid() && !marshalsItself(key) {
			return fmt.Errorf("the key %#v: %w", key, errDropped)
		}
		if err := compareLoosely(element, other); err != nil {
			return err
		}
	}
	return nil
}

func compareFields(v, back reflect.Value) error {
	for field, value := range v.Fields() {
		var err error
		switch other := back.FieldByIndex(field.Index); {
		case field.Tag.Get("json") == "-" || empty(value) || isProtobufs(v.Type(), field):
		case field.IsExported():
			err = compare(value, other)
		case field.Anonymous && value.Kind() == reflect.Struct: // its exported fields are promoted
			err = compareFields(value, other)
		default:
			err = errUnexported
		}
		if err != nil {
			return fmt.Errorf("field %s: %w", field.Name, err)
		}
	}
	return nil
}

func isProtobufs(message reflect.Type, field reflect.StructField) bool {
	if !slices.Contains([]string{"state", "sizeCache", "unknownFields"}, field.Name) {
		return false
	}
	_, generated := reflect.PointerTo(message).MethodByName("ProtoReflect")
	return generated
}

func empty(v reflect.Value) bool {
	return v.IsZero() || (v.Kind() == reflect.Slice || v.Kind() == reflect.Map) && v.Len() == 0
}

// marshalsItself is false of a struct that only has the method of a field that it
// embeds, such as a time.Time, as that knows nothing of the other fields.
func marshalsItself(v reflect.Value) bool {
	t := v.Type()
	if v.CanAddr() {
		t = reflect.PointerTo(t)
	}
	if !t.Implements(reflect.TypeFor[json.Marshaler]()) && !t.Implements(reflect.TypeFor[encoding.TextMarshaler]()) {
		return false
	}
	if v.Kind() == reflect.Struct {
		for field, value := range v.Fields() {
			if field.Anonymous && field.IsExported() && marshalsItself(value) && encodeAlike(v, value) {
				return false
			}
		}
	}
	return true
}

func encodeAlike(a, b reflect.Value) bool {
	one, err := encode(a)
	other, _ := encode(b)
	return err == nil && bytes.Equal(one, other)
}
