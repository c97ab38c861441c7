// Package pathtemplate reads the paths of an OpenAPI spec, such as /charges/{id}.
package pathtemplate

import (
	"cmp"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// parameter is a path parameter in any style that oapi-codegen knows.
var parameter = regexp.MustCompile(`\{[.;?]?([^{}*]+)\*?\}`)

// Rewrite returns template with each parameter in a router's own spelling, in which
// $1 stands for the parameter's name: ":$1" gives /charges/:id.
func Rewrite(template, spelling string) string {
	return parameter.ReplaceAllString(template, spelling)
}

// Split returns the segments of an escaped path, unescaped. Splitting first keeps a
// parameter that holds a slash in one piece.
func Split(path string) []string {
	segments := strings.Split(strings.TrimPrefix(path, "/"), "/")
	for i, s := range segments {
		if plain, err := url.PathUnescape(s); err == nil {
			segments[i] = plain
		}
	}
	return segments
}

// A Table finds the operation that a request is for.
type Table[T any] []entry[T]

type entry[T any] struct {
	method   string
	segments []segment
	variant
	operation T
}

// Add enters an operation.
func (t *Table[T]) Add(method, template string, operation T) {
	path, v := parse(template)
	e := entry[T]{method: method, variant: v, operation: operation}
	for _, s := range path {
		e.segments = append(e.segments, parseSegment(s))
	}
	*t = append(*t, e)
}

// Find returns the most specific operation at an escaped path, or the zero value. A
// query and a fragment may follow the path, and choose among its operations.
func (t Table[T]) Find(method, target string) (operation T) {
	path, sent := parse(target)
	var atPath, asked []entry[T]
	for _, e := range t {
		if e.method == method && slices.EqualFunc(e.segments, path, segment.matches) {
			if atPath = append(atPath, e); e.matches(sent) {
				asked = append(asked, e)
			}
		}
	}
	if len(asked) == 0 {
		asked = atPath
	}
	if len(asked) == 0 {
		return operation
	}
	return slices.MaxFunc(asked, func(a, b entry[T]) int {
		return cmp.Or(slices.CompareFunc(a.segments, b.segments, func(a, b segment) int { return a.weight - b.weight }), a.size()-b.size())
	}).operation
}

// A variant is the query and fragment by which some specs keep the operations of
// one path apart, as in /jobs?action=start and /jobs#stop. A generated client leaves
// both in the request's URL.
type variant struct {
	query    url.Values
	fragment string
}

func parse(target string) (path []string, v variant) {
	target, v.fragment, _ = strings.Cut(target, "#")
	target, query, _ := strings.Cut(target, "?")
	v.query, _ = url.ParseQuery(query) // a pair that does not parse asks for nothing
	return Split(target), v
}

func (v variant) size() int { return len(v.query) + min(len(v.fragment), 1) }

func (v variant) matches(sent variant) bool {
	for name, values := range v.query {
		isParameter := strings.Contains(values[0], "{")
		if !sent.query.Has(name) || !isParameter && !slices.Contains(sent.query[name], values[0]) {
			return false
		}
	}
	return v.fragment == "" || v.fragment == sent.fragment
}

// A segment is the part of a template between two slashes.
type segment struct {
	literal string
	pattern *regexp.Regexp // set instead of literal if it has parameters
	weight  int            // the more of it is fixed, the higher
}

func parseSegment(text string) segment {
	fixed := parameter.Split(text, -1)
	if len(fixed) <= 1 {
		return segment{literal: text, weight: math.MaxInt}
	}
	var weight int
	for i, s := range fixed {
		weight += len(s)
		fixed[i] = regexp.QuoteMeta(strings.ToValidUTF8(s, "\uFFFD"))
	}
	return segment{pattern: regexp.MustCompile(`(?s)^` + strings.Join(fixed, ".+") + `$`), weight: weight}
}

func (s segment) matches(text string) bool {
	if s.pattern == nil {
		return s.literal == text
	}
	return s.pattern.MatchString(text)
}
