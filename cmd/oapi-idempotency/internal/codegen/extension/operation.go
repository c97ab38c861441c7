// Package extension reads a spec's x-idempotency extensions and resolves them
// to a policy for each marked operation.
package extension

import (
	"net/http"
	"slices"

	"github.com/oapi-idempotency/oapi-idempotency/cmd/oapi-idempotency/internal/codegen/spec"
	"github.com/oapi-idempotency/oapi-idempotency/policy"
)

// Name is the extension's key in a spec.
const Name = "x-idempotency"

// A Source is where a setting's value comes from.
type Source int

// The sources. A later one wins over an earlier one.
const (
	Default Source = iota
	RootProfile
	RootSettings
	OperationProfile
	KeyParameter
	OperationSettings
)

func (s Source) String() string {
	return [...]string{"default", "root's profile", "root", "operation's profile", "key parameter", "operation"}[s]
}

// An Origin is a setting's source and, unless that is [Default], its place.
type Origin struct {
	Source Source
	At     spec.Pointer
}

// An Operation is an operation of the spec and how it is protected.
type Operation struct {
	spec.Operation

	// ID is the operationId as written, which generating code overwrites.
	ID string
	// Policy is nil if the operation is not protected.
	Policy *policy.Policy
	// Credentials are those of [policy.Operation].
	Credentials []policy.Credential
	// Profile is the operation's own profile, or else the root's.
	Profile policy.Profile
	// Why says why the operation is protected, or why not.
	Why string
	// Warnings are the result's warnings and needs that this operation's settings gave rise to.
	Warnings spec.Problems

	origins map[string]Origin
	key     declaration
	allowed []string // the gaps that the spec says are meant
	// requiredBeforeKey is the setting required, before the key's declaration had its say.
	requiredBeforeKey bool
	// unmentioned is set if neither a mark, auto nor exclude speaks of the operation.
	unmentioned bool
	// marked is set if it is meant to be protected, even where a problem leaves it no policy.
	marked bool
}

// Writes reports whether the operation's method is one that can be marked.
func (op *Operation) Writes() bool {
	switch op.Method {
	case http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete:
		return true
	}
	return false
}

// IsReceiver reports whether the operation is a webhook or a callback.
func (op *Operation) IsReceiver() bool { return op.Webhook != "" || op.Callback != "" }

// Says reports whether the spec itself gives a setting, and no default or profile.
func (op *Operation) Says(setting string) bool {
	source := op.origins[setting].Source
	return source == RootSettings || source == OperationSettings
}

// A Setting is one resolved setting, as text.
type Setting struct {
	Name, Value string
	Origin
}

// Settings returns all the settings of a protected operation.
func (op *Operation) Settings() []Setting {
	var all []Setting
	for _, s := range settings {
		if text := s.show(op.Policy); text != "" && (s.name != "header" || op.Policy.KeyInHeader()) {
			all = append(all, Setting{s.name, text, op.origins[s.name]})
		}
	}
	return all
}

// Failures returns the failures that the plugin can answer a protected
// operation with.
func (op *Operation) Failures() []policy.Failure {
	return slices.DeleteFunc(policy.Failures(), func(f policy.Failure) bool { return f == policy.Missing && !op.Policy.Required })
}
