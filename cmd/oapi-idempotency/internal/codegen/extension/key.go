package extension

import (
	"errors"
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/oapi-idempotency/oapi-idempotency/cmd/oapi-idempotency/internal/codegen/spec"
	"github.com/oapi-idempotency/oapi-idempotency/internal/format/keytext"
	"github.com/oapi-idempotency/oapi-idempotency/policy"
)

const uuidLength = 36

// keyIsMandated has the profiles whose keys are required, however they are declared.
var keyIsMandated = []policy.Profile{policy.Webhook, policy.ACP, policy.OpenBanking}

// A declaration is the parameter or the property that a spec has for the key.
type declaration struct {
	keyRules
	mandatory bool
	at        spec.Pointer // nil if the spec has none
}

// DeclaresRequiredKey reports whether the key's parameter or property itself says
// that it is required.
func (op *Operation) DeclaresRequiredKey() bool { return op.key.mandatory }

// NewKeyParameter returns a bare parameter for a key that is in a header or the query.
func (op *Operation) NewKeyParameter() *openapi3.Parameter {
	if op.Policy.KeyQuery != "" {
		return openapi3.NewQueryParameter(op.Policy.KeyQuery)
	}
	return openapi3.NewHeaderParameter(op.Policy.Header)
}

// keyPlace returns the one of [KeyPlaces] that counts.
func (op *Operation) keyPlace() string {
	return slices.MaxFunc(KeyPlaces, func(a, b string) int { return int(op.origins[a].Source - op.origins[b].Source) })
}

// resolveKey settles where the key is, and takes over what the spec declares of it there.
func (r *resolver) resolveKey(op *Operation) {
	p, place := op.Policy, op.keyPlace()
	if place != "keyQuery" {
		p.KeyQuery = ""
	}
	if place == "keyField" {
		op.key = r.keyProperties(op)
	} else {
		p.KeyFields = nil
		op.key = parameterDeclaration(op.Parameter(op.NewKeyParameter()))
	}
	op.requiredBeforeKey = p.Required
	declared := op.key.layer()
	if slices.Contains(keyIsMandated, op.Profile) && !op.Says("required") {
		delete(declared.given, "required")
	}
	op.apply(declared)
	if p.QuoteKey && (place != "header" || !op.key.allowsQuotes(p)) {
		p.QuoteKey, op.origins["quoteKey"] = false, op.quoteOrigin()
	}
	if p.EchoKey && place != "header" {
		if echo := op.origins["echoKey"]; op.Says("echoKey") && echo.Source >= op.origins[place].Source {
			r.Problems.Addf(echo.At, "echoKey repeats a header, but with %s the key is in none; remove one of them", place)
		}
		p.EchoKey, op.origins["echoKey"] = false, op.origins[place]
	}
}

// quoteOrigin returns what keeps the client from quoting its key.
func (op *Operation) quoteOrigin() Origin {
	if op.key.at == nil {
		return op.origins["maxKeyLength"]
	}
	return Origin{KeyParameter, op.key.at}
}

func parameterDeclaration(parameter *openapi3.Parameter, at spec.Pointer) declaration {
	if parameter == nil {
		return declaration{keyRules: anyKey}
	}
	return declaration{rulesOf(parameter.Schema), parameter.Required, at}
}

// keyProperties returns the declaration of a key in the body. The rules of one
// part of a key, or of an integer, are left to request validation.
func (r *resolver) keyProperties(op *Operation) declaration {
	p := op.Policy
	whole := declaration{keyRules: anyKey, mandatory: true}
	for _, pointer := range p.KeyFields {
		part, err := op.keyProperty(pointer)
		switch {
		case err != nil:
			r.Problems.Addf(op.origins["keyField"].At, "%s cannot have its key at %s: %v", op, pointer, err)
		case !part.isString:
			p.IntegerKeyFields = append(p.IntegerKeyFields, pointer)
		case len(p.KeyFields) == 1:
			return part
		}
		whole.mandatory, whole.at = whole.mandatory && part.mandatory, part.at
	}
	return whole
}

// keyProperty fails unless every request that the spec allows can carry a key at
// pointer. One that could not would run unprotected.
func (op *Operation) keyProperty(pointer string) (declaration, error) {
	none := declaration{keyRules: anyKey}
	content := op.Body().Content
	if len(content) == 0 {
		return none, errors.New("it has no request body; set header on it instead")
	}
	names, mediaTypes := slices.Collect(jsontext.Pointer(pointer).Tokens()), slices.Sorted(maps.Keys(content))
	var all []keyRules
	for _, mediaType := range mediaTypes {
		if err := checkKeyBody(mediaType, names); err != nil {
			return none, err
		}
		rules := anyKey
		if media := content[mediaType]; media != nil {
			rules = fieldRules(media.Schema, names)
		}
		if !rules.isScalar {
			return none, fmt.Errorf("its %s body has no such property of type string or integer, or not in each of its alternatives; declare one, or correct keyField", mediaType)
		}
		all = append(all, rules)
	}
	rules := eitherOf(all)
	return declaration{rules, bits.OnesCount64(rules.required) == len(names) && !rules.nullable, op.At.To("requestBody", "content", mediaTypes[0])}, nil
}

// checkKeyBody fails for a body in which the plugin would not find the key.
func checkKeyBody(mediaType string, names []string) error {
	name, _, _ := strings.Cut(strings.ToLower(mediaType), ";")
	switch name = strings.TrimSpace(name); {
	case name == "application/json", strings.HasSuffix(name, "+json"):
		return nil
	case name != "application/x-www-form-urlencoded":
		return fmt.Errorf("it takes %s, and a key is read only from JSON or a URL-encoded form; set header on it instead", mediaType)
	case len(names) > 1:
		return errors.New("it takes a form, whose fields are not nested; name a field at the top")
	}
	return nil
}

// layer returns the settings that the declaration gives.
func (d declaration) layer() layer {
	l := newLayer(KeyParameter)
	if d.at == nil {
		return l
	}
	p := l.values
	p.Required, l.given["required"] = d.mandatory, d.at.To("required")
	if d.minLength > 0 {
		p.MinKeyLength, l.given["minKeyLength"] = d.minLength, d.at.To("schema", "minLength")
	}
	if d.maxLength < policy.NoKeyLimit {
		p.MaxKeyLength, l.given["maxKeyLength"] = d.maxLength, d.at.To("schema", "maxLength")
	}
	if d.uuid {
		p.UUID, l.given["uuid"] = true, d.at.To("schema", "format")
	}
	if len(d.patterns) > 0 {
		p.KeyPattern, l.given["keyPattern"] = d.patterns[0], d.at.To("schema", "pattern")
	}
	return l
}

// allowsQuotes reports whether a request validator, which sees the quotes, would
// let the client's key through.
func (d declaration) allowsQuotes(p *policy.Policy) bool {
	newKey, fits := keytext.Maker(p)
	return fits && !d.formatted && !d.enumerated && len(d.patterns) <= 1 && len(keytext.Line(newKey(), p)) <= min(d.maxLength, p.MaxKeyLength)
}
