package policy

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// Validate reports every setting that the plugin or the client could not work
// with. A policy that the generator wrote is always valid.
func (p *Policy) Validate() error {
	var errs []error
	check := func(ok bool, problem string) {
		if !ok {
			errs = append(errs, errors.New(problem))
		}
	}
	check(p.Header != "", "Header is empty")
	check(p.ReplayHeader != "", "ReplayHeader is empty")
	check(p.RequestIDHeader != "", "RequestIDHeader is empty")
	check(p.MaxKeyLength >= max(1, p.MinKeyLength), "MaxKeyLength allows no key")
	check(p.TTL >= time.Millisecond, "TTL is under a millisecond")
	check(p.Lease >= time.Millisecond, "Lease is under a millisecond")
	check(p.MaxRequestBytes >= 0, "MaxRequestBytes is negative")
	check(p.MaxResponseBytes >= 0, "MaxResponseBytes is negative")
	for _, pointer := range p.Ignore {
		check(strings.HasPrefix(pointer, "/"), fmt.Sprintf("Ignore has %q, which does not start with /", pointer))
	}
	for _, f := range Failures() {
		e := p.Answer(f)
		_, err := e.Render("")
		check(err == nil, fmt.Sprintf("the envelope of %s is not JSON", f))
		check(e.Status >= 400 && e.Status <= 599, fmt.Sprintf("the status of %s is %d, not 400 to 599", f, e.Status))
	}
	return errors.Join(errs...)
}
