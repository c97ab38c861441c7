package extension

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/oapi-idempotency/oapi-idempotency/internal/format/keytext"
	"github.com/oapi-idempotency/oapi-idempotency/policy"
)

// The gaps that a spec can allow, each of which lets a retry run twice.
const (
	otherKey     = "otherKey"
	rerunSuccess = "rerunSuccess"
	shortTTL     = "shortTTL"
)

// findGaps reports where a valid operation is less protected than it looks.
func (r *resolver) findGaps(op *Operation) {
	p := op.Policy
	r.findOtherKey(op)
	if op.requiredBeforeKey && !p.Required {
		r.needf(KeyRequired, op, op.key.at, Changes{"required": true}, "a request without a key runs unprotected, since this %s is optional, "+
			"which overrules the root and the profile; set required: true on the operation, or required: false if you mean that", op.keyKind())
	}
	r.findRerunSuccess(op, Release, "release", p.Release)
	if p.Rerun {
		r.findRerunSuccess(op, InDoubt, "inDoubt", p.InDoubt)
	}
	if p.TTL < p.Lease && !op.allows(shortTTL) {
		at, ttl := op.origins["lease"].At, FormatDuration(max(p.Lease, op.Profile.Policy().TTL))
		if op.Says("ttl") {
			at = op.origins["ttl"].At
		}
		r.needf(Lifetime, op, at, Changes{"ttl": ttl}, "ttl (%s) is shorter than lease (%s), so a key can expire while its client still retries, and run again; set ttl: %s%s",
			FormatDuration(p.TTL), FormatDuration(p.Lease), ttl, orAllow(shortTTL))
	}
	if op.Profile == policy.Webhook && !op.Says("abandoned") {
		r.needf(Choices, op, op.origins["abandoned"].At, nil, "may an event run again after its handler failed or its server died? "+
			"Beside profile: webhook, set abandoned: rerun if so, or abandoned: unknown to leave it to an operator")
	}
	r.findUndecidedHeaders(op)
	r.warnOfUnfitKeys(op)
}

func (op *Operation) allows(gap string) bool { return slices.Contains(op.allowed, gap) }

func orAllow(gap string) string { return fmt.Sprintf(", or allow: [%s] if you mean it", gap) }

// findOtherKey reports what callers will take for the key, although the plugin reads
// another. An operation that names its key means it, unless that may be a misspelling.
func (r *resolver) findOtherKey(op *Operation) {
	place, declared := op.keyPlace(), op.key.at != nil
	named := op.origins[place].Source == OperationSettings
	others := slices.DeleteFunc(op.keyLookalikes(), func(like keyLookalike) bool { return like.isKeyOf(op.Policy) })
	if len(others) == 0 || op.allows(otherKey) || named && (declared || place == "header" && op.Policy.Header == defaults.Header) {
		return
	}
	other := others[max(0, slices.IndexFunc(others, func(like keyLookalike) bool { return like.setting != "" }))]
	own := Changes{other.setting: other.name}
	mend := fmt.Sprintf("set %s: %s%s", other.setting, yamlText(other.name), orAllow(otherKey))
	if other.setting == "" || declared {
		own = Changes{"allow": append(slices.Clip(op.allowed), otherKey)}
		mend = fmt.Sprintf("remove it, or set allow: [%s] if callers know that", otherKey)
	}
	r.needf(KeyPlace, op, other.at, own, "the key is read from %s, so a retry with only %s runs twice; %s", describeKey(op.Policy), other, mend)
}

func describeKey(p *policy.Policy) string {
	switch {
	case p.KeyInHeader():
		return "the header " + p.Header
	case p.KeyQuery != "":
		return "the query parameter " + p.KeyQuery
	}
	return showKeyFields(p.KeyFields) + " in the body"
}

func (r *resolver) findRerunSuccess(op *Operation, topic Topic, setting string, statuses policy.Statuses) {
	rest := slices.DeleteFunc(slices.Clone(statuses), func(status int) bool { return status == 2 || status/100 == 2 })
	if len(rest) < len(statuses) && !op.allows(rerunSuccess) {
		r.needf(topic, op, op.origins[setting].At, Changes{setting: StatusNames(rest)}, "%s lets a retry run again after a success; set %s: %s%s",
			setting, setting, showStatuses(rest), orAllow(rerunSuccess))
	}
}

// leastRandomLength is the fewest letters and digits that hold 64 random bits.
const leastRandomLength = 11

// warnOfUnfitKeys reports keys that the generated client cannot make.
func (r *resolver) warnOfUnfitKeys(op *Operation) {
	const mend = "so each caller must give its own key, with retry.Key"
	switch _, fits := keytext.Maker(op.Policy); {
	case op.key.enumerated:
		r.Warnings.Addf(op.key.at, "this key has a fixed set of values, so different requests must share keys; remove its enum or const")
	case op.IsReceiver():
	case !fits:
		r.Warnings.Addf(op.origins["keyPattern"].At, "the client cannot make a key that is known to match %s, %s", op.Policy.KeyPattern, mend)
	case op.Policy.MaxKeyLength < leastRandomLength:
		r.Warnings.Addf(op.origins["maxKeyLength"].At, "random keys of %d characters can collide, which gives one call the answer of another, %s",
			op.Policy.MaxKeyLength, mend)
	case len(op.key.patterns) > 1:
		r.Warnings.Addf(op.key.at, "this key has several patterns, and the client's keys match only %s for certain, %s", op.Policy.KeyPattern, mend)
	}
}

// lookalike is an extension of other tools, so a spec may have it on purpose.
const lookalike = "x-idempotent"

// findBareWrites reports the writes that seem to be unprotected by an oversight.
func (r *resolver) findBareWrites() {
	_, hasRoot := r.doc.Extensions[Name]
	anyMarked := slices.ContainsFunc(r.All(), func(op *Operation) bool { return op.marked })
	bare := slices.DeleteFunc(r.All(), func(op *Operation) bool { return !op.unmentioned || !op.Writes() })
	anyKeyed := slices.ContainsFunc(bare, func(op *Operation) bool { return len(r.bareKeys(op)) > 0 })
	for _, op := range bare {
		var why string
		switch keys := r.bareKeys(op); {
		case op.Extensions["$ref"] != nil:
			r.needf(Marks, op, op.At, nil, "a mark behind this $ref is not seen, as OpenAPI allows one only for the whole path; "+
				"refer to the path instead, or add %s: false beside it", Name)
			continue
		case op.Extensions[lookalike] != nil && op.Extensions[lookalike] != false:
			why = lookalike + " protects nothing"
		case len(keys) > 0 && (anyMarked || hasRoot):
			why = fmt.Sprintf("%s protects nothing without a mark", keys[0])
		case op.IsReceiver():
			why = "the root's profile protects nothing without a mark"
		case hasRoot && !anyMarked && !anyKeyed:
			why = "nothing is protected, since the root only sets defaults, and auto marks only POSTs that need authentication"
		default:
			continue
		}
		r.needf(Marks, op, op.At, Changes{}, "%s; set %s: true on the operation, or false if you mean that", why, Name)
	}
}

// bareKeys returns what an unmarked operation declares that is named like a key, or is the root's.
func (r *resolver) bareKeys(op *Operation) []keyLookalike {
	keys, root := op.keyLookalikes(), cmp.Or(r.root.profileName, policy.Default).Policy()
	if _, given := r.root.own.given["header"]; given {
		root.Header = r.root.own.values.Header
	}
	if declared, at := op.Parameter(openapi3.NewHeaderParameter(root.Header)); declared != nil {
		keys = append(keys, keyLookalike{"header", declared.Name, "header", at})
	}
	return keys
}
