package engine

import (
	"iter"
	"net/http"
	"slices"
	"strings"

	"github.com/oapi-idempotency/oapi-idempotency/internal/format/answer"
)

// changes returns what a replay must do to a header like before to make it like
// after. The handler shares its header with outer middleware, so what it did is the
// difference. Trailers are left to [trailers].
func changes(before, after http.Header, requestIDHeader string) (fields []answer.Field) {
	for name, values := range after {
		switch old := before[name]; {
		case name == requestIDHeader || slices.Equal(values, old) || personal(after, name) || strings.HasPrefix(name, http.TrailerPrefix):
		case len(values) > len(old) && slices.Equal(values[:len(old)], old) && (len(old) > 0 || name == "Vary"):
			// CORS and compression add to Vary for some requests only.
			fields = append(fields, answer.Field{Name: name, Values: values[len(old):], Add: true})
		default:
			fields = append(fields, answer.Field{Name: name, Values: values})
		}
	}
	for name := range before {
		if _, kept := after[name]; !kept && !personal(after, name) {
			fields = append(fields, answer.Field{Name: name})
		}
	}
	return fields
}

// trailers returns the trailers that the handler has set. It gives each its name
// with [http.TrailerPrefix], in header too: in that form net/http sends it as a
// trailer even if it is set before the body, as it is for an answer that was held
// back, and for a replay.
func trailers(before, header http.Header) (fields []answer.Field) {
	for name := range listed(header["Trailer"]) {
		if values := header[name]; values != nil && !slices.Equal(values, before[name]) {
			header[http.TrailerPrefix+name] = values
			delete(header, name)
		}
	}
	for name, values := range header {
		if bare, ok := strings.CutPrefix(name, http.TrailerPrefix); ok && !personal(header, bare) && !slices.Equal(values, before[name]) {
			fields = append(fields, answer.Field{Name: name, Values: values})
		}
	}
	return fields
}

// personal is [answer.Personal] with the headers that Connection names.
func personal(header http.Header, name string) bool {
	if name = http.CanonicalHeaderKey(name); answer.Personal(name) {
		return true
	}
	for option := range listed(header["Connection"]) {
		if option == name {
			return true
		}
	}
	return false
}

// listed yields the header names in the lines of a comma-separated list.
func listed(lines []string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, line := range lines {
			for name := range strings.SplitSeq(line, ",") {
				if !yield(http.CanonicalHeaderKey(strings.TrimSpace(name))) {
					return
				}
			}
		}
	}
}

func applyFields(header http.Header, fields []answer.Field) {
	for _, f := range fields {
		switch {
		case f.Add:
			header[f.Name] = slices.Concat(header[f.Name], f.Values)
		case len(f.Values) == 0:
			delete(header, f.Name)
		default:
			header[f.Name] = f.Values
		}
	}
}
