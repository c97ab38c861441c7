package generate

import (
	"slices"
	"strings"

	"github.com/oapi-idempotency/oapi-idempotency/cmd/oapi-idempotency/internal/codegen/extension"
	"github.com/oapi-idempotency/oapi-idempotency/internal/format/pathtemplate"
)

// A pathIndex has the [steps] of each marked operation. The client sees only a request's
// method and URL, so it must also know the unmarked operations that look like these.
type pathIndex [][]string

const anySegment = "{}"

func newPathIndex(ops []*extension.Operation) (index pathIndex) {
	for _, op := range ops {
		if op.Policy != nil {
			index = append(index, steps(op))
		}
	}
	return index
}

// steps returns the method and the path's segments. It counts a segment with a parameter
// anywhere in it as matching any other, and leaves out a query or fragment. At worst
// that lists an operation too many.
func steps(op *extension.Operation) []string {
	path := pathtemplate.Rewrite(op.Path, anySegment)
	if end := strings.IndexAny(path, "?#"); end >= 0 {
		path = path[:end]
	}
	all := []string{op.Method}
	for _, segment := range pathtemplate.Split(path) {
		if strings.Contains(segment, anySegment) {
			segment = anySegment
		}
		all = append(all, segment)
	}
	return all
}

// overlaps reports whether one request could match both op and a marked operation.
func (index pathIndex) overlaps(op *extension.Operation) bool {
	own := steps(op)
	match := func(a, b string) bool { return a == b || a == anySegment || b == anySegment }
	return slices.ContainsFunc(index, func(marked []string) bool { return slices.EqualFunc(own, marked, match) })
}
