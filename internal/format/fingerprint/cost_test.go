package fingerprint_test

import (
	"fmt"
	"maps"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/internal/format/fingerprint"
	released "github.com/oapi-idempotency/oapi-idempotency/internal/format/fingerprint/testdata/released"
	"github.com/oapi-idempotency/oapi-idempotency/policy"
)

// fill repeats a piece up to a size. Each # in it becomes another name.
func fill(size int, piece string) string {
	before, after, named := strings.Cut(piece, "#")
	if !named {
		return strings.Repeat(piece, size/len(piece))
	}
	var b []byte
	for n := uint32(0); len(b) < size; n++ {
		b = fmt.Appendf(b, "%s%x%s", before, n*2654435761>>8, after)
	}
	return string(b)
}

func filled(contentType, start, piece, end string) func(int) request {
	return func(size int) request { return post(contentType, start+fill(size, piece)+end) }
}

const namedPart = "--B\nContent-Disposition:form-data;name="

// shapes make bodies of about a size, each of them the worst for some reader.
var shapes = map[string]func(size int) request{
	"members":       filled(jsonType, "{", `"#":1,`, `"":0}`),
	"empty members": filled(jsonType, "{", `"":0,`, `"":0}`),
	"digits":        filled(jsonType, "[", "1,", "1]"),
	"fractions":     filled(jsonType, "[", "1.5,", "1]"),
	"exponent":      filled(jsonType, "0.1e", "9", ""),
	"empty objects": filled(jsonType, "[", "{},", "1]"),
	"long strings":  filled(jsonType, "{", `"#":"`+strings.Repeat("x", 128)+`",`, `"":0}`),
	"escapes":       filled(jsonType, `"`, `\né`, `"`),
	"bad UTF-8":     filled(jsonType, `"`, "\xff", `"`),
	"broken name":   filled(jsonType, `{"`, "~", `":x}`),
	"nested":        filled(jsonType, strings.Repeat(`{"z":`, 990)+`"`, "x", `"`+strings.Repeat(`,"a":1}`, 990)),
	"broken nest":   filled(jsonType, strings.Repeat(`{"z":`, 990)+`"`, "x", ""),
	"too deep":      filled(jsonType, "", "[", ""),
	"order":         filled(jsonType, `{"items":[`, `{"sku":"sku_0123456789","quantity":2,"name":"A thing to buy"},`, "{}]}"),
	"payments": filled(jsonType, "[", `{"id":"ch_#","amount":1250,"currency":"usd","description":"Two tickets for the evening show",`+
		`"capture":true,"customer":{"name":"Example Ltd","country":"GB"},"tags":["web","card"]},`, "null]"),

	"unlike records": filled(jsonType, "[", `{"a":{"b":{"c":1,"#":1},"#":1},"#":1},`, "0]"),

	"fields":      filled(formType, "", "a&", ""),
	"wide fields": filled(formType, "", "#="+strings.Repeat("%78", 400)+"&", ""),
	"one field":   filled(formType, "a=", "+", ""),

	"upload":        filled(multipartType, namedPart+"f\n\n", "x", "\n--B--"),
	"near boundary": filled(multipartType, "--B\n\n", "\n--Bx--B", "\n--B--"),
	"empty parts":   filled(multipartType, "", "--B\n\n\n", "--B--"),
	"named parts":   filled(multipartType, "", namedPart+"#\n\n\n", "--B--"),
	"part headers":  filled(multipartType, "", namedPart+"#\n"+strings.Repeat("A:\n", 50)+"\n\n", "--B--"),
	"folded header": filled(multipartType, "--B\nA:", "\n x", "\n\n\n--B--"),
	"long name":     filled(multipartType, namedPart, "x", "\n\n\n--B--"),
	"parameters":    filled(multipartType, namedPart+"f", ";#=1", "\n\n\n--B--"),
	"one parameter": filled(multipartType, namedPart+"f", ";a=1", "\n\n\n--B--"),
	"one piece":     filled(multipartType, namedPart+"f", ";name*0=1", "\n\n\n--B--"),
	"name pieces":   filled(multipartType, namedPart+"f", ";name*#=1", "\n\n\n--B--"),
}

// All that is allocated bounds the peak, however late the collector runs.
func TestMemoryFollowsTheBytes(t *testing.T) {
	for name, shape := range shapes {
		r := shape(64 << 10)
		if r.contentType == jsonType {
			const writer = 64 << 10
			require.Less(t, max(allocated(r, policy.Policy{}), allocated(r, byValue)), len(r.body)*7/2+writer, name)
		} else { // their readers leave garbage for each piece
			require.Less(t, allocated(r, policy.Policy{}), 6*allocated(shape(16<<10), policy.Policy{})+4*len(r.body), name)
		}
	}
}

func BenchmarkSmall(b *testing.B) {
	hasher := fingerprint.New(&policy.Policy{})
	for name, r := range map[string]request{
		"JSON": post(jsonType, `{"amount":1250,"currency":"eur","reference":"caf\u00e9"}`),
		"form": {"POST", "/things/1?expand=customer&expand=balance_transaction", formType, "amount=1250&currency=eur"},
	} {
		b.Run(name, func(b *testing.B) {
			req, body := r.http(), []byte(r.body)
			b.ReportAllocs()
			for b.Loop() {
				hasher.Sum(req, body)
			}
		})
	}
}

// allocated returns how many bytes r's fingerprint allocates.
func allocated(r request, p policy.Policy) int {
	req, body := r.http(), []byte(r.body)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	fingerprint.New(&p).Sum(req, body)
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

// BenchmarkShapes shows whether time and memory grow faster than the body.
func BenchmarkShapes(b *testing.B) {
	hasher := fingerprint.New(&policy.Policy{})
	for _, name := range slices.Sorted(maps.Keys(shapes)) {
		for _, size := range []int{64 << 10, 1 << 20, 10 << 20} {
			run := func(code string, sum func(*http.Request, []byte)) {
				b.Run(fmt.Sprintf("%s/%dKiB/%s", name, size>>10, code), func(b *testing.B) {
					r := shapes[name](size)
					req, body := r.http(), []byte(r.body)
					b.SetBytes(int64(len(body)))
					b.ReportAllocs()
					for b.Loop() {
						sum(req, body)
					}
				})
			}
			run("current", func(r *http.Request, body []byte) { hasher.Sum(r, body) })
			run("released", func(r *http.Request, body []byte) { released.Semantic(r, body, nil) })
		}
	}
}
