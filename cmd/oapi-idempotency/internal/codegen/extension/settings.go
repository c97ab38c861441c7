package extension

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/oapi-idempotency/oapi-idempotency/policy"
)

// A setting is the smallest part of a policy that is replaced whole.
type setting struct {
	name  string
	parse func(into *policy.Policy, v value) // nil if only the key's parameter can set it
	copy  func(into, from *policy.Policy)
	show  func(*policy.Policy) string
}

// settings is every setting, in the order that explain prints them.
var settings = slices.Concat(plainSettings, errorSettings())

type pol = policy.Policy

var plainSettings = []setting{
	field("required", func(p *pol) *bool { return &p.Required }, value.boolean, strconv.FormatBool),
	field("header", func(p *pol) *string { return &p.Header }, value.header, show),
	field("keyField", func(p *pol) *[]string { return &p.KeyFields }, value.keyFields, showKeyFields),
	field("keyQuery", func(p *pol) *string { return &p.KeyQuery }, value.queryName, show),
	field("perPath", func(p *pol) *bool { return &p.PerPath }, value.boolean, show),
	field("minKeyLength", func(p *pol) *int { return &p.MinKeyLength }, nil, show),
	field("maxKeyLength", func(p *pol) *int { return &p.MaxKeyLength }, value.keyLength, showKeyLimit),
	field("uuid", func(p *pol) *bool { return &p.UUID }, nil, show),
	field("keyPattern", func(p *pol) *string { return &p.KeyPattern }, nil, show),
	field("quoteKey", func(p *pol) *bool { return &p.QuoteKey }, nil, show),
	field("ttl", func(p *pol) *time.Duration { return &p.TTL }, value.duration, FormatDuration),
	field("lease", func(p *pol) *time.Duration { return &p.Lease }, value.duration, FormatDuration),
	field("wait", func(p *pol) *time.Duration { return &p.Wait }, value.durationOrZero, FormatDuration),
	choice("abandoned", func(p *pol) *bool { return &p.Rerun }, "unknown", "rerun"),
	fingerprint,
	field("ignore", func(p *pol) *[]string { return &p.Ignore }, value.pointers, showList),
	choice("numbers", func(p *pol) *bool { return &p.NumbersByValue }, "text", "value"),
	field("compareHeaders", func(p *pol) *[]string { return &p.CompareHeaders }, value.comparedHeaders, showList),
	field("release", func(p *pol) *policy.Statuses { return &p.Release }, value.statuses, showStatuses),
	field("inDoubt", func(p *pol) *policy.Statuses { return &p.InDoubt }, value.statuses, showStatuses),
	field("releaseRejected", func(p *pol) *bool { return &p.ReleaseRejected }, value.boolean, show),
	field("replayHeader", func(p *pol) *string { return &p.ReplayHeader }, value.headerOrFalse, showOrFalse),
	field("replayStatus", func(p *pol) *int { return &p.ReplayStatus }, value.successStatus, showReplayStatus),
	field("echoKey", func(p *pol) *bool { return &p.EchoKey }, value.boolean, show),
	field("requestIdHeader", func(p *pol) *string { return &p.RequestIDHeader }, value.header, show),
	field("originalIdHeader", func(p *pol) *string { return &p.OriginalIDHeader }, value.header, showOriginalID),
	field("maxRequestBytes", func(p *pol) *int64 { return &p.MaxRequestBytes }, value.size, show),
	field("maxResponseBytes", func(p *pol) *int64 { return &p.MaxResponseBytes }, value.size, show),
	field("envelope", func(p *pol) *policy.Envelope { return &p.Envelope }, value.envelope, showEnvelope),
}

var fingerprint = setting{
	name: "fingerprint",
	parse: func(into *pol, v value) {
		word := v.oneOf("semantic", "raw", "none")
		into.RawFingerprint, into.NoFingerprint = word == "raw", word == "none"
	},
	copy: func(into, from *pol) {
		into.RawFingerprint, into.NoFingerprint = from.RawFingerprint, from.NoFingerprint
	},
	show: func(p *pol) string {
		switch {
		case p.NoFingerprint:
			return "none"
		case p.RawFingerprint:
			return "raw"
		}
		return "semantic"
	},
}

// KeyPlaces names the settings that say where the key is. The nearest one counts.
var KeyPlaces = []string{"header", "keyField", "keyQuery"}

// profiled names the settings that every profile sets. A profile also sets those in
// which it differs from the default, but for [profileDefaults].
var profiled = []string{
	"required", "abandoned", "fingerprint", "release", "inDoubt", "replayHeader", "echoKey", "requestIdHeader",
	"originalIdHeader", "envelope", "errors.reused.status", "errors.reused.message", "errors.inFlight.code",
	"releaseRejected", "errors.inFlight.headers", "errors.unavailable.headers", "errors.unknown.headers", "errors.unreplayable.headers",
}

// profileDefaults names the settings that a profile decides only where the spec
// says nothing of them. So an operation's profile never lifts the root's limit.
var profileDefaults = []string{"maxKeyLength", "quoteKey", "wait"}

// excludedBy is what a profile excludes when it is the root's.
var excludedBy = map[policy.Profile][]string{
	policy.Repass: {"/t/", "/track/", "/ingest/", "/api/auth/"},
}

var errorFields = []string{"status", "code", "message", "envelope", "headers"}

func errorSettings() []setting {
	var all []setting
	for _, f := range policy.Failures() {
		all = append(all,
			errorField(f, "status", func(e *policy.Error) *int { return &e.Status }, value.errorStatus, show),
			errorField(f, "code", func(e *policy.Error) *string { return &e.Code }, value.text, show),
			errorField(f, "message", func(e *policy.Error) *string { return &e.Message }, value.text, strconv.Quote),
			errorField(f, "envelope", func(e *policy.Error) *policy.Envelope { return &e.Envelope }, value.envelope, showEnvelope),
			errorHeaders(f),
		)
	}
	return all
}

func field[T any](name string, of func(*pol) *T, parse func(value) T, show func(T) string) setting {
	s := setting{
		name: name,
		copy: func(into, from *pol) { *of(into) = *of(from) },
		show: func(p *pol) string { return show(*of(p)) },
	}
	if parse != nil {
		s.parse = func(into *pol, v value) { *of(into) = parse(v) }
	}
	return s
}

// choice is a setting of two words, which the policy keeps as a bool.
func choice(name string, of func(*pol) *bool, off, on string) setting {
	words := map[bool]string{false: off, true: on}
	return field(name, of, func(v value) bool { return v.oneOf(off, on) == on }, func(b bool) string { return words[b] })
}

func errorField[T any](f policy.Failure, name string, of func(*policy.Error) *T, parse func(value) T, show func(T) string) setting {
	get := func(p *pol) T {
		e := p.Errors[f]
		return *of(&e)
	}
	set := func(p *pol, to T) {
		e := p.Errors[f]
		*of(&e) = to
		p.Errors[f] = e
	}
	return setting{
		name:  "errors." + string(f) + "." + name,
		parse: func(into *pol, v value) { set(into, parse(v)) },
		copy:  func(into, from *pol) { set(into, get(from)) },
		show:  func(p *pol) string { return show(get(p)) },
	}
}

// errorHeaders keeps no empty entry, so that equal policies look alike.
func errorHeaders(f policy.Failure) setting {
	set := func(p *pol, headers map[string]string) {
		all := map[policy.Failure]map[string]string{}
		maps.Copy(all, p.ErrorHeaders)
		if all[f] = headers; len(headers) == 0 {
			delete(all, f)
		}
		if p.ErrorHeaders = all; len(all) == 0 {
			p.ErrorHeaders = nil
		}
	}
	return setting{
		name:  "errors." + string(f) + ".headers",
		parse: func(into *pol, v value) { set(into, v.fixedHeaders()) },
		copy:  func(into, from *pol) { set(into, from.ErrorHeaders[f]) },
		show:  func(p *pol) string { return showHeaders(p.ErrorHeaders[f]) },
	}
}

func showKeyFields(pointers []string) string {
	switch len(pointers) {
	case 0:
		return ""
	case 1:
		return pointers[0]
	}
	return showList(pointers)
}

func showOrFalse(header string) string { return cmp.Or(header, "false") }

func showReplayStatus(status int) string {
	if status == 0 {
		return "as the first answer"
	}
	return show(status)
}

func showKeyLimit(length int) string {
	if length == policy.NoKeyLimit {
		return "no limit"
	}
	return show(length)
}

func show[T string | bool | int | int64](v T) string { return fmt.Sprint(v) }

func showOriginalID(header string) string { return cmp.Or(header, "same as requestIdHeader") }
