package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

// The forms of a header, from sections 5.1 and 5.5 of RFC 9110.
var (
	headerName  = regexp.MustCompile("^[!#$%&'*+.^_`|~0-9A-Za-z-]+$")
	headerValue = regexp.MustCompile(`^[^\x00-\x08\x0a-\x1f\x7f]*$`)
)

// Validate reports every setting that the plugin or the client could not work
// with. A policy that the generator wrote is always valid.
func (p *Policy) Validate() error {
	var problems []error
	check := func(ok bool, format string, args ...any) {
		if !ok {
			problems = append(problems, fmt.Errorf(format, args...))
		}
	}
	check(p.Header != "" || !p.KeyInHeader(), "Header is empty")
	check(len(p.KeyFields) == 0 || p.KeyQuery == "", "KeyFields and KeyQuery are both set")
	check(p.ReplayStatus == 0 || p.ReplayStatus/100 == 2, "ReplayStatus is %d, not 200 to 299", p.ReplayStatus)
	check(p.RequestIDHeader != "", "RequestIDHeader is empty")
	check(p.MaxKeyLength >= max(1, p.MinKeyLength), "MaxKeyLength allows no key")
	check(p.TTL >= time.Millisecond, "TTL is under a millisecond")
	check(p.Lease >= time.Millisecond, "Lease is under a millisecond")
	check(p.Wait >= 0, "Wait is negative")
	check(p.MaxRequestBytes >= 0, "MaxRequestBytes is negative")
	check(p.MaxResponseBytes >= 0, "MaxResponseBytes is negative")
	for _, pointer := range p.KeyFields {
		check(strings.HasPrefix(pointer, "/"), "KeyFields has %q, which does not start with /", pointer)
	}
	for _, pointer := range p.Ignore {
		check(strings.HasPrefix(pointer, "/"), "Ignore has %q, which does not start with /", pointer)
	}
	for _, name := range p.CompareHeaders {
		check(headerName.MatchString(name), "CompareHeaders has %q, which is not a header's name", name)
		check(!p.KeyInHeader() || !strings.EqualFold(name, p.Header), "CompareHeaders has %q, which is the key itself", name)
	}
	for _, f := range Failures() {
		e := p.Answer(f)
		check(json.Valid([]byte(e.Envelope.Body)), "the envelope of %s is not JSON", f)
		check(e.Status >= 400 && e.Status <= 599, "the status of %s is %d, not 400 to 599", f, e.Status)
	}
	for _, f := range slices.Sorted(maps.Keys(p.ErrorHeaders)) {
		check(slices.Contains(Failures(), f), "ErrorHeaders has %q, which is not a failure", f)
		for _, name := range slices.Sorted(maps.Keys(p.ErrorHeaders[f])) {
			check(headerName.MatchString(name), "the headers of %s have %q, which is not a header's name", f, name)
			check(headerValue.MatchString(p.ErrorHeaders[f][name]), "the header %q of %s has a line break or another control character", name, f)
			check(!strings.EqualFold(name, p.ReplayHeader), "the headers of %s have %q, which only a replay may have", f, name)
		}
	}
	return errors.Join(problems...)
}
