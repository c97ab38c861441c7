package fingerprint_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/internal/format/fingerprint"
	released "github.com/oapi-idempotency/oapi-idempotency/internal/format/fingerprint/testdata/released"
	"github.com/oapi-idempotency/oapi-idempotency/policy"
	"github.com/oapi-idempotency/oapi-idempotency/store"
)

var someIgnored = []string{"/a", "/b/0", "/1/b"}

func (r request) released(ignore ...string) store.Fingerprint {
	return released.Semantic(r.http(), []byte(r.body), released.NewIgnore(ignore))
}

func (r request) former(ignore ...string) (store.Fingerprint, bool) {
	return fingerprint.New(&policy.Policy{Ignore: ignore}).Former(r.http(), []byte(r.body))
}

// mayHaveChanged is true of the bodies for which there is a former fingerprint.
func (r request) mayHaveChanged() bool {
	switch r.contentType {
	case formType:
		return false
	case jsonType:
		return json.Valid([]byte(r.body)) && (!jsontext.Value(r.body).IsValid(jsontext.AllowDuplicateNames(true)) || mayHaveTwins(r.body))
	}
	return r.released() == post("text/plain", r.body).released()
}

// mayHaveTwins looks among all the strings of a text, wherever they are.
func mayHaveTwins(text string) bool {
	spellings := map[string]string{}
	for in := json.NewDecoder(strings.NewReader(text)); ; {
		in.UseNumber()
		token, err := in.Token()
		if err != nil {
			return false
		}
		if name, ok := token.(string); ok {
			folded := strings.ToLower(strings.ToUpper(strings.ReplaceAll(name, "\ufffd", "")))
			if other, seen := spellings[folded]; seen && other != name {
				return true
			}
			spellings[folded] = name
		}
	}
}

func requireAsReleased(t *testing.T, r request) {
	t.Helper()
	for _, ignore := range [][]string{nil, someIgnored} {
		former, differs := r.former(ignore...)
		require.Equal(t, former != r.semantic(ignore...), differs)
		if r.released(ignore...) != former || differs && !r.mayHaveChanged() {
			t.Fatalf("the fingerprint has changed, ignoring %q, of %.2000q", ignore, r)
		}
	}
}

// An author writes random bodies, from pieces on which readers could differ.
type author struct{ *rand.Rand }

func (a author) pick(choices ...string) string { return choices[a.IntN(len(choices))] }

// rarely returns one of the choices now and then, and otherwise the usual.
func (a author) rarely(usual string, choices ...string) string {
	if a.IntN(12) > 0 {
		return usual
	}
	return a.pick(choices...)
}

func (a author) list(most int, separator string, item func() string) string {
	items := make([]string, a.IntN(most+1))
	for i := range items {
		items[i] = item()
	}
	return strings.Join(items, separator)
}

// damage cuts, repeats or adds a few bytes in one body out of three.
func (a author) damage(body string) string {
	at := a.IntN(len(body) + 1)
	end := min(len(body), at+1+a.IntN(3))
	switch a.IntN(9) {
	case 0:
		return body[:at] + body[end:]
	case 1:
		return body[:end] + body[at:]
	case 2:
		return body[:at] + a.pick("\x00", "\xff", "\r", "\n", " ", `"`, `\`, ",", ":", ";", "-", "%", "]", "}") + body[at:]
	}
	return body
}

func (a author) long() string { return strings.Repeat("x", a.IntN(300)) }

func (a author) jsonString() string {
	return `"` + a.list(2, "", func() string {
		return a.rarely(a.pick("a", "b", "A", `\u0061`, "é", `\n`, `\"`, `\\`, `\/`, "\x7f", "\ufffd", `\ud83d\ude00`, a.long()),
			`\ud800`, `\udc00\ud800`, `\x`, `\u12`, "\t", "\xc3", `\u0000`, `\uFFFD`)
	}) + `"`
}

func (a author) json(depth int) string {
	space := a.pick("", "", " ", "\r\n\t")
	switch kind := a.IntN(6); {
	case kind < 2 && depth > 0:
		return "{" + space + a.list(4, ","+space, func() string { return a.jsonString() + space + ":" + a.json(depth-1) }) + "}"
	case kind < 4 && depth > 0:
		return space + "[" + a.list(4, space+",", func() string { return a.json(depth - 1) }) + "]"
	case kind%2 == 0:
		return a.jsonString() + space
	}
	return space + a.rarely(a.pick("0", "-0", "12", "1.50", "1e5", "-2E-07", "true", "false", "null"), "01", "1.", "-", "1e+", ".5", "nul", "NaN", "")
}

// records writes objects that are mostly alike, and leaves room for layouts that do not fit.
func (a author) records() string {
	heads := strings.Split(a.list(5, "\n\n", func() string { return a.jsonString() + a.pick(":", " : ") }), "\n\n")
	return "[" + a.list(6, ",", func() string {
		var members []string
		for _, head := range heads {
			if head = a.rarely(head, "", `"b":`, `"B":`, head+`1,"c":`); head != "" {
				members = append(members, head+a.rarely(a.pick("1", " -1.50", a.jsonString(), `{"b":1,"a":2}`), a.json(2)))
			}
		}
		return "{" + strings.Join(members, a.rarely(",", " ,")) + a.rarely("}", " }")
	}) + "]" + strings.Repeat(" ", 2000)
}

func (a author) form() string {
	text := func() string {
		return a.list(2, "", func() string {
			return a.rarely(a.pick("a", "b", "%61", "+", "%2B", "=", "%fF", a.long()), "%", "%4", "%zz", "%4z", ";")
		})
	}
	return a.list(5, "&", func() string { return text() + a.pick("=", "=", "") + text() })
}

func (a author) disposition() string {
	return a.rarely("form-data", "Form-Data ", "attachment", "", "form-data/x", "form-data\u00a0") + a.list(4, "", func() string {
		return a.rarely("; ", ";", " ;\r\n\t", ";;", "", ";\u2003") +
			a.rarely(a.pick("name", "NAME", "filename", "name*", "name*0", "name*0*", "name*1", "name*1*", "name*2"), "name*00", "name**", "x*", "") +
			a.rarely("=", " = ", "") +
			a.rarely(a.pick("a", `"a"`, "b", `""`, `"a\"\b;"`, "utf-8''%61", "US-ASCII'en'b", "%62", `"`+a.long()+`"`), "", `"a`, "latin1''a", "utf-8''%6", "utf-8''", "é")
	}) + a.rarely("", ";", "; ", " x")
}

func (a author) multipart() request {
	boundary, newline := a.rarely("B", "a:b", "-", "B B"), a.rarely("\r\n", "\n")
	eol := func() string { return a.rarely(newline, newline, newline, "\n", "\r\n", " \t"+newline) }
	field := func() string {
		if a.IntN(2) == 0 {
			return a.pick("Content-Disposition: ", "content-disposition:") + a.disposition() + eol()
		}
		return a.rarely(a.pick("A", "a", "content-TYPE", "x_y-z"), "a b", "a ", " a", "", "é") + a.rarely(":", "") +
			a.rarely(a.pick("", " v ", "é", "v\r\n w", a.long()), "\r\n \r\n\tw", "v\r\n ", "\x01", "v\r") + eol()
	}
	content := func() string {
		return a.rarely(a.pick("", "v", a.long()), newline, "--"+boundary, "--"+boundary+"x", "-")
	}
	body := a.rarely("", "preamble"+newline, newline, "--"+boundary+"x"+newline) + a.list(3, "", func() string {
		return "--" + boundary + eol() + a.list(2, "", field) + a.rarely(eol(), "") + a.list(2, a.pick("", newline), content) + a.rarely(eol(), "")
	}) + "--" + boundary + "--" + a.rarely(newline, "", " ", "\n", newline+"epilogue\n--"+boundary+"--")
	return post(fmt.Sprintf("multipart/form-data; boundary=%q", boundary), a.damage(body))
}

func TestRandomBodiesHashAsReleased(t *testing.T) {
	for name, write := range map[string]func(author) request{
		"JSON":      func(a author) request { return post(jsonType, a.damage(a.json(3))) },
		"records":   func(a author) request { return post(jsonType, a.damage(a.records())) },
		"form":      func(a author) request { return post(formType, a.damage(a.form())) },
		"multipart": author.multipart,
	} {
		t.Run(name, func(t *testing.T) {
			const bodies = 400
			a, parsed := author{rand.New(rand.NewPCG(1, 1))}, 0
			for range bodies {
				r := write(a)
				requireAsReleased(t, r)
				if r.semantic() != post("text/plain", r.body).semantic() {
					parsed++
				}
			}
			require.InDelta(t, bodies/2, parsed, bodies/3, "bodies that parse and bodies that do not should both be common")
		})
	}
}

func TestBodiesAtTheReadersLimitsHashAsReleased(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	for n := -2; n <= 2; n++ {
		for _, r := range []request{
			post(jsonType, nested(1000+n)),
			post(jsonType, `{"a":`+nested(10_000+n)+"}"),
			post(jsonType, "["+strings.Repeat("{"+fill(11*(63+n), `"#":1,`)+`"":0},`, 2)+"0]"),
			post(jsonType, "["+strings.Repeat(`{"`+strings.Repeat("x", 128+n)+`":"`+strings.Repeat("y", 128+n)+`"},`, 3)+"0]"),
			post(jsonType, `[{"b":"","a":1},{"b":"`+strings.Repeat("x", 8<<10-len(`"b":"","a":12}`)+n)+`","a":12}]`),
			post(formType, strings.Repeat("&", 10_000+n)+"b"),
			query("?" + strings.Repeat("&", 10_000+n) + "b"),
			post(multipartType, strings.Repeat("x", 4095+n)+"\r\n--B\r\n\r\n\r\n--B--"),
			post(multipartType, "--B"+strings.Repeat(" ", 4092+n)+"\r\n\r\n\r\n--B--"),
			post(multipartType, "--B\r\n\r\n\r\n--B--"+strings.Repeat(" ", 4090+n)),
			post("multipart/mixed", "--\r\n\r\n\r\n----"),
		} {
			requireAsReleased(t, r)
		}
	}
}

func TestAMultipartBodyOfVeryManyPiecesHashesAsReleased(t *testing.T) {
	nameless, named := strings.Repeat("--B\n\n\n", 200), namedPart+"f\n"+strings.Repeat("A:\n", 8000)+"\n\n"
	r := post(multipartType, nameless+strings.Repeat(named, 4)+nameless+"--B--")
	require.Equal(t, r.released(), r.semantic())
	require.NotEqual(t, post("text/plain", r.body).semantic(), r.semantic())
}

func TestEveryShapeHashesAsReleased(t *testing.T) {
	for name, shape := range shapes {
		t.Run(name, func(t *testing.T) { requireAsReleased(t, shape(10<<10)) })
	}
}

func FuzzHashesAsReleased(f *testing.F) {
	a := author{rand.New(rand.NewPCG(2, 2))}
	for range 10 {
		f.Add(a.json(3))
		f.Add(a.form())
		f.Add(a.multipart().body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		for _, contentType := range []string{jsonType, formType, multipartType} {
			requireAsReleased(t, post(contentType, body))
		}
	})
}
