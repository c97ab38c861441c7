// Package keytext reads an idempotency key from its header, a query or a body.
package keytext

import (
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dunglas/httpsfv"
	"github.com/google/uuid"

	"github.com/oapi-idempotency/oapi-idempotency/policy"
)

// Parse returns the key in the form that is hashed, and a line that carried it.
// The key is empty if every line is blank. It is not valid if the policy does
// not allow it, or if two lines carry different keys.
func Parse(lines []string, p *policy.Policy) (key, line string, valid bool) {
	return agree(lines, p, readLine)
}

// ParseQuery is [Parse] for a key that is the query parameter p.KeyQuery. A query
// that does not parse is not valid if the key may be among what is lost.
func ParseQuery(rawQuery string, p *policy.Policy) (key, asSent string, valid bool) {
	query, err := url.ParseQuery(rawQuery)
	if err != nil && (strings.Contains(rawQuery, p.KeyQuery) || strings.Contains(rawQuery, url.QueryEscape(p.KeyQuery))) {
		return "", "", false
	}
	return agree(query[p.KeyQuery], p, readValue)
}

// agree returns the one key that read finds in all the texts that are not blank.
func agree(texts []string, p *policy.Policy, read func(string, *policy.Policy) (key string, ok bool)) (key, text string, valid bool) {
	for _, t := range texts {
		switch k, ok := read(t, p); {
		case !ok:
			return "", "", false
		case strings.TrimSpace(k) == "":
		case key == "":
			key, text = k, t
		case k != key:
			return "", "", false
		}
	}
	if key != "" && !allowed(key, p) {
		return "", "", false
	}
	return key, text, true
}

func readValue(value string, p *policy.Policy) (key string, ok bool) {
	return foldCase(value, p), true
}

func readLine(line string, p *policy.Policy) (key string, ok bool) {
	key = Unquote(foldCase(line, p))
	if !strings.Contains(key, ",") {
		return key, true
	}
	key = Unquote(unfold(key))
	return key, key != "" && !severalStrings(key)
}

func foldCase(key string, p *policy.Policy) string {
	if p.UUID {
		return strings.ToLower(key)
	}
	return key
}

// Unquote returns the content of an RFC 8941 string, whose parameters are no part of
// it, and any other text as it is.
func Unquote(line string) string {
	if !strings.HasPrefix(line, `"`) {
		return line
	}
	item, err := httpsfv.UnmarshalItem([]string{line})
	if content, ok := item.Value.(string); err == nil && ok {
		return content
	}
	return line
}

// unfold undoes what a proxy may do to a header that was sent more than once, which
// is to join its lines with commas (RFC 9110, section 5.3). A key may have commas of
// its own, so the line is cut only where all that follows repeats it, or is blank.
func unfold(line string) string {
	members := strings.Split(strings.Trim(line, ", \t"), ",")
	var plain strings.Builder
	for _, m := range members {
		plain.WriteString(url.QueryEscape(Unquote(strings.Trim(m, " \t"))) + ",")
	}
	// A text is found in its own double, past the start, after its shortest period.
	text := plain.String()
	period := strings.Index(text[1:]+text, text) + 1
	return strings.TrimRight(strings.Join(members[:strings.Count(text[:period], ",")], ","), " \t")
}

// severalStrings reports whether line is an RFC 8941 list that starts with a string:
// different keys, folded into one line.
func severalStrings(line string) bool {
	list, err := httpsfv.UnmarshalList([]string{line})
	return strings.HasPrefix(line, `"`) && err == nil && len(list) > 1
}

const uuidLength = 36

func allowed(key string, p *policy.Policy) bool {
	length := utf8.RuneCountInString(key)
	return p.MinKeyLength <= length && length <= p.MaxKeyLength &&
		!strings.ContainsFunc(key, unicode.IsControl) &&
		(!p.UUID || len(key) == uuidLength && uuid.Validate(key) == nil) // which takes URNs and braces too
}
