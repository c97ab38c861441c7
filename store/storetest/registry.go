package storetest

import (
	"errors"
	"slices"
	"testing"

	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// RunRegistry tests a [store.Registry]. Each check calls empty for one that has no
// titles yet.
func RunRegistry(t *testing.T, empty func(*testing.T) store.Registry) {
	run(t, registryChecks, func(t *testing.T) registrySubject { return registrySubject{&subject{T: t}, empty(t)} })
}

var registryChecks = map[string]func(registrySubject){
	"the first API stays, and a second changes nothing": func(s registrySubject) {
		const title = `Pay "é", 100%_\` + "\n'--"
		s.ok(s.enrol(title, "an earlier name"), s.enrol(title))
		for _, other := range []string{"Orders", "Pay", "an earlier name", `pay "é", 100%_\` + "\n'--", title + " "} {
			s.refused(s.enrol(other, "Shop"), title)
		}
	},
	"a renamed API keeps all its titles": func(s registrySubject) {
		s.ok(s.enrol("Payments"), s.enrol("Billing", "Shop", "Payments"), s.enrol("Billing"), s.enrol("Payments"))
		s.refused(s.enrol("Shop"), "Billing", "Payments")
	},
	"one of many concurrent APIs wins": func(s registrySubject) {
		won, losses := s.winner(s.enrolRivals())
		for _, err := range losses {
			s.refused(err, rivals[won])
		}
	},
	"no title of concurrent renames is lost": func(s registrySubject) {
		s.ok(s.enrol("Payments"))
		s.ok(s.enrolRivals("Payments")...)
		s.refused(s.enrol("Shop"), slices.Concat(rivals, []string{"Payments"})...)
	},
}

var rivals = []string{"A", "B", "C", "D", "E", "F", "G", "H"}

type registrySubject struct {
	*subject
	registry store.Registry
}

func (s registrySubject) enrol(title string, known ...string) error {
	return s.registry.Enrol(s.Context(), title, known)
}

func (s registrySubject) enrolRivals(known ...string) []error {
	return atOnce(len(rivals), func(i int) error { return s.enrol(rivals[i], known...) })
}

// refused checks that err names the titles, which are given in order.
func (s registrySubject) refused(err error, titles ...string) {
	s.Helper()
	other, ok := errors.AsType[*store.OtherAPIError](err)
	if !ok || other.Setting == "" || !slices.Equal(slices.Sorted(slices.Values(other.Titles)), titles) {
		s.Fatalf("the error is %v, want a *store.OtherAPIError with a Setting and the titles %q", err, titles)
	}
}
