package keytext

import (
	crand "crypto/rand"
	"iter"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"github.com/dunglas/httpsfv"
	"github.com/google/uuid"

	"github.com/oapi-idempotency/oapi-idempotency/policy"
)

// Maker returns a function that makes random keys which fit p: UUIDs if those do,
// and otherwise text. It is safe for concurrent use.
//
// If no form fits p.KeyPattern, ok is false, and the keys fit the rest of p only.
func Maker(p *policy.Policy) (newKey func() string, ok bool) {
	matches := matcher(p.KeyPattern)
	fits := func(key string) bool { return matches(Line(key, p)) }
	for f := range forms(p) {
		if f.suits(fits) {
			return f.maker(fits), true
		}
	}
	return plainForm(p).maker(anything), false
}

// matcher reads a pattern of ECMA-262, which has more than Go's regexp. A lookahead at
// the start is a second pattern, to be met or missed. What is still unreadable rules out
// no key, so that a UUID is tried: a server that wants another refuses it, with no effect.
func matcher(pattern string) func(string) bool {
	if whole, err := regexp.Compile(pattern); err == nil {
		return whole.MatchString
	}
	const opening = len("^(?=")
	if wanted := strings.HasPrefix(pattern, "^(?="); wanted || strings.HasPrefix(pattern, "^(?!") {
		for end := opening; end <= len(pattern); end++ { // until the group closes
			if ahead, err := regexp.Compile("^(?:" + pattern[opening:end]); err == nil {
				rest := matcher("^" + pattern[end:])
				return func(key string) bool { return ahead.MatchString(key) == wanted && rest(key) }
			}
		}
	}
	return anything
}

func anything(string) bool { return true }

// Line returns key as a client sends it: as an RFC 8941 string if p asks for that
// and such a string can hold it, which takes printable ASCII. A key that is quoted
// already stays as it is.
func Line(key string, p *policy.Policy) string {
	if !p.QuoteKey || !p.KeyInHeader() || Unquote(key) != key {
		return key
	}
	if quoted, err := httpsfv.Marshal(httpsfv.NewItem(key)); err == nil {
		return quoted
	}
	return key
}

// A form draws keys of one kind.
type form func(*rand.ChaCha8) string

const (
	digits = "0123456789"
	lower  = "abcdefghijklmnopqrstuvwxyz"
	upper  = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

	longest = 255
	// leastBits keeps a pattern from being met by keys that would collide, which
	// would give one call the answer of another.
	leastBits = 64
)

// forms yields the forms that p's lengths and format allow, the best first.
func forms(p *policy.Policy) iter.Seq[form] {
	return func(yield func(form) bool) {
		capitals := func(r *rand.ChaCha8) string { return strings.ToUpper(drawUUID(r)) }
		if !yield(plainForm(p)) || usualLength(p) == uuidLength && !yield(capitals) || p.UUID {
			return
		}
		prefix := literalPrefix(p.KeyPattern)
		for _, length := range lengths(p) {
			for _, alphabet := range []string{digits + lower + upper, digits + "abcdef", digits + "ABCDEF", lower, upper, digits} {
				random := length - len(prefix)
				if float64(random)*math.Log2(float64(len(alphabet))) >= leastBits && !yield(textForm(prefix, alphabet, random)) {
					return
				}
			}
		}
	}
}

// plainForm is the form that needs no pattern to choose it.
func plainForm(p *policy.Policy) form {
	if usualLength(p) == uuidLength {
		return drawUUID
	}
	return textForm("", digits+lower+upper, usualLength(p))
}

func usualLength(p *policy.Policy) int { return min(max(uuidLength, p.MinKeyLength), p.MaxKeyLength) }

func drawUUID(r *rand.ChaCha8) string { return uuid.Must(uuid.NewRandomFromReader(r)).String() }

func textForm(prefix, alphabet string, random int) form {
	return func(source *rand.ChaCha8) string {
		key, r := []byte(prefix), rand.New(source)
		for range random {
			key = append(key, alphabet[r.IntN(len(alphabet))])
		}
		return string(key)
	}
}

// literalPrefix returns the ASCII text, such as "idem_", with which a pattern begins.
func literalPrefix(pattern string) (prefix string) {
	if unanchored, err := regexp.Compile(strings.TrimPrefix(strings.TrimPrefix(pattern, "^"), `"`)); err == nil {
		prefix, _ = unanchored.LiteralPrefix()
	}
	if strings.ContainsFunc(prefix, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return ""
	}
	return prefix
}

// lengths returns those that p allows, the nearest to a UUID's first.
func lengths(p *policy.Policy) (all []int) {
	for n := p.MinKeyLength; n <= min(p.MaxKeyLength, max(longest, p.MinKeyLength)); n++ {
		all = append(all, n)
	}
	distance := func(n int) int { return max(n-uuidLength, uuidLength-n) }
	slices.SortStableFunc(all, func(a, b int) int { return distance(a) - distance(b) })
	return all
}

// suits reports whether nearly every key of the form fits. Its samples are always
// the same, so that the generator and the client agree.
func (draw form) suits(fits func(string) bool) bool {
	samples := rand.NewChaCha8([32]byte{})
	for range 32 {
		if !fits(draw(samples)) {
			return false
		}
	}
	return true
}

func (draw form) maker(fits func(string) bool) func() string {
	return func() string {
		for {
			var seed [32]byte
			_, _ = crand.Read(seed[:]) // it never fails
			if key := draw(rand.NewChaCha8(seed)); fits(key) {
				return key
			}
		}
	}
}
