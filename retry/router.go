package retry

import (
	"fmt"
	"math"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/oapi-idempotency/oapi-idempotency/policy"
)

// A router works out which operation a request is for, since a generated client
// does not say.
type router struct {
	base   []string // the segments of the server's own path
	routes []route  // the most specific first
}

type route struct {
	method   string
	segments []segment
	op       *operation // nil if it is unmarked
}

func newRouter(server string, ops []policy.Operation) (*router, error) {
	u, err := url.Parse(strings.TrimSuffix(server, "/") + "/")
	if err != nil || u.Scheme == "" || u.Host == "" {
		return nil, fmt.Errorf("the server is %q, not a URL such as https://api.example.com", server)
	}
	// This is how a generated client arrives at the start of its paths.
	base := splitPath(u.ResolveReference(&url.URL{Path: "./"}).EscapedPath())
	r := &router{base: base[:len(base)-1]}
	for _, op := range ops {
		rt := route{method: op.Method, segments: parseTemplate(op.Path)}
		if op.Policy != nil {
			if rt.op, err = newOperation(op); err != nil {
				return nil, fmt.Errorf("the policy of %s: %w", op.ID, err)
			}
		}
		r.routes = append(r.routes, rt)
	}
	slices.SortStableFunc(r.routes, func(a, b route) int {
		return slices.CompareFunc(a.segments, b.segments, func(a, b segment) int { return b.weight - a.weight })
	})
	return r, nil
}

// find returns the marked operation that req is for, or nil.
func (r *router) find(req *http.Request) *operation {
	path := splitPath(req.URL.EscapedPath())
	if len(path) < len(r.base) || !slices.Equal(path[:len(r.base)], r.base) {
		return nil
	}
	for _, rt := range r.routes {
		if rt.method == req.Method && slices.EqualFunc(rt.segments, path[len(r.base):], segment.matches) {
			return rt.op
		}
	}
	return nil
}

// splitPath returns the segments of an escaped path, unescaped. Splitting first
// keeps a parameter that holds a slash in one piece.
func splitPath(path string) []string {
	segments := strings.Split(strings.TrimPrefix(path, "/"), "/")
	for i, s := range segments {
		if plain, err := url.PathUnescape(s); err == nil {
			segments[i] = plain
		}
	}
	return segments
}

// A segment is the part of a path template between two slashes.
type segment struct {
	literal string
	pattern *regexp.Regexp // set instead of literal if it has parameters
	weight  int            // the more of it is fixed, the higher
}

var parameter = regexp.MustCompile(`\{[^}]*\}`)

func parseTemplate(template string) []segment {
	if end := strings.IndexAny(template, "?#"); end >= 0 {
		template = template[:end]
	}
	var segments []segment
	for _, s := range splitPath(template) {
		segments = append(segments, parseSegment(s))
	}
	return segments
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
