package fingerprint_test

import (
	"flag"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/oapi-idempotency/oapi-idempotency/store"
)

func init() {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "200")
	_ = flag.Set("rapid.nofailfile", "true")
}

// texts come from so few pieces that independent draws often agree, and the
// pieces look like the canonical form's own tags.
var texts = rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "1", ",", ".", "\x01", `"`, "&", "=", "😀", strings.Repeat("x", 200)}), 0, 2),
	func(pieces []string) string { return strings.Join(pieces, "") })

// A value is a JSON value. Exactly one of its fields is set.
type value struct {
	literal string
	text    *string
	array   []value
	object  map[string]value
}

func drawValue(t *rapid.T, depth int) value {
	kind, size := rapid.IntRange(0, min(3, 1+2*depth)).Draw(t, "kind"), rapid.IntRange(0, 3).Draw(t, "size")
	switch kind {
	case 0:
		return value{literal: rapid.SampledFrom([]string{"1", "1.0", "11", "null", "true"}).Draw(t, "literal")}
	case 1:
		return value{text: new(texts.Draw(t, "text"))}
	case 2:
		v := value{array: []value{}}
		for range size {
			v.array = append(v.array, drawValue(t, depth-1))
		}
		return v
	}
	v := value{object: map[string]value{}}
	for range size {
		v.object[texts.Draw(t, "name")] = drawValue(t, depth-1)
	}
	return v
}

// mutate returns v with one part drawn again.
func (v value) mutate(t *rapid.T) value {
	switch deeper := rapid.IntRange(0, 4).Draw(t, "deeper") > 0; {
	case deeper && len(v.array) > 0:
		i := rapid.IntRange(0, len(v.array)-1).Draw(t, "index")
		v.array = slices.Clone(v.array)
		v.array[i] = v.array[i].mutate(t)
		return v
	case deeper && len(v.object) > 0:
		name := rapid.SampledFrom(slices.Sorted(maps.Keys(v.object))).Draw(t, "member")
		v.object = maps.Clone(v.object)
		v.object[name] = v.object[name].mutate(t)
		return v
	}
	return drawValue(t, 1)
}

// spell writes v as some serialiser might.
func (v value) spell(t *rapid.T) string {
	space := rapid.SampledFrom([]string{"", " ", "\r\n\t"}).Draw(t, "space")
	var items []string
	switch {
	case v.text != nil:
		return quote(t, *v.text) + space
	case v.array != nil:
		for _, element := range v.array {
			items = append(items, element.spell(t))
		}
		return "[" + space + strings.Join(items, ",") + "]"
	case v.object != nil:
		for _, name := range rapid.Permutation(slices.Sorted(maps.Keys(v.object))).Draw(t, "order") {
			items = append(items, quote(t, name)+space+":"+v.object[name].spell(t))
		}
		return "{" + strings.Join(items, ","+space) + "}"
	}
	return space + v.literal
}

func quote(t *rapid.T, s string) string {
	var quoted []byte
	escapeAll := rapid.Bool().Draw(t, "escape")
	for _, r := range s {
		if !escapeAll && r >= ' ' && r != '"' {
			quoted = append(quoted, string(r)...)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			quoted = fmt.Appendf(quoted, `\u%04x`, unit)
		}
	}
	return `"` + string(quoted) + `"`
}

func TestJSONMatchesExactlyWhenItMeansTheSame(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v := drawValue(t, 3)
		sum := post(jsonType, v.spell(t)+strings.Repeat(" ", 128)).semantic() // room for the quick way to copy
		require.Equal(t, sum, post(jsonType, v.spell(t)).semantic())
		other := v.mutate(t)
		require.Equal(t, reflect.DeepEqual(v, other), sum == post(jsonType, other.spell(t)).semantic())
	})
}

func TestFormsMatchExactlyWhenEachNameHasTheSameValues(t *testing.T) {
	field := rapid.Custom(func(t *rapid.T) [2]string {
		return [2]string{rapid.SampledFrom([]string{"a", "b", "a=b"}).Draw(t, "name"), texts.Draw(t, "value")}
	})
	build := func(fields [][2]string) (meaning url.Values, sums [3]store.Fingerprint) {
		meaning = url.Values{}
		var encoded, flat []string
		for _, f := range fields {
			meaning.Add(f[0], f[1])
			encoded, flat = append(encoded, url.QueryEscape(f[0])+"="+url.QueryEscape(f[1])), append(flat, f[:]...)
		}
		text := strings.Join(encoded, "&")
		return meaning, [3]store.Fingerprint{query("?" + text).semantic(), post(formType, text).semantic(), parts(flat...).semantic()}
	}
	rapid.Check(t, func(t *rapid.T) {
		fields := rapid.SliceOfN(field, 1, 5).Draw(t, "fields")
		others := rapid.Permutation(fields).Draw(t, "order")
		if rapid.Bool().Draw(t, "change") {
			others[0] = field.Draw(t, "other")
		}
		meaning, sums := build(fields)
		otherMeaning, otherSums := build(others)
		for i := range sums {
			require.Equal(t, reflect.DeepEqual(meaning, otherMeaning), sums[i] == otherSums[i])
		}
	})
}
