package extension

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/oapi-idempotency/oapi-idempotency/cmd/oapi-idempotency/internal/codegen/spec"
	"github.com/oapi-idempotency/oapi-idempotency/policy"
)

// perTry matches the headers that clients and proxies set anew for each try, or that
// say nothing of what is asked: tracing, request ids, dates and signatures. It takes
// no name by its ending alone where that could be the business's, as in Value-Date.
var perTry = regexp.MustCompile(`(?i)^(x-)?(` +
	`traceparent|tracestate|baggage|b3(-.*)?|(amzn-|uber-|datadog-)?trace-?id|span-?id|cloud-trace-context|sentry-trace|` +
	`(amzn-|ms-|ms-client-|client-)?(request|correlation)-?id|fapi-interaction-id|` +
	`(amz-|ms-|fapi-auth-)?date|(request-|signature-|webhook-|svix-)?timestamp|` +
	`(.*-)?signature(-input|-256)?|(content-|repr-)?digest|dpop|forwarded(-for)?|user-agent)$`)

// findUndecidedHeaders asks whether the headers that an operation declares are part of
// the request, unless the spec or a standard has said which are.
func (r *resolver) findUndecidedHeaders(op *Operation) {
	p := op.Policy
	for _, name := range p.CompareHeaders {
		if differsBetweenTries(p, name) {
			r.Warnings.Addf(op.origins["compareHeaders"].At,
				"%s usually differs between tries, so a retry would be refused as reused; remove it from compareHeaders", name)
		}
	}
	if op.Says("compareHeaders") || p.NoFingerprint || op.Profile == policy.ACP || op.Profile == policy.OpenBanking {
		return
	}
	var undecided []string
	var first spec.Pointer
	for parameter, at := range op.AllParameters() {
		name := parameter.Name
		if op.isOtherHeader(parameter) && !differsBetweenTries(p, name) && !op.isCredential(name) && !hasHeader(transportHeaders, name) {
			if undecided = append(undecided, name); first == nil {
				first = at
			}
		}
	}
	if len(undecided) > 0 {
		r.needf(Headers, op, first, Changes{"compareHeaders": undecided},
			"a request that differs only in %s would get another's answer; set compareHeaders: %s, or compareHeaders: [] if that is the same request",
			Join(undecided, "or"), showList(undecided))
	}
}

// shareHeaders offers the root all the undecided headers, since a list there answers
// for every operation.
func (r *resolver) shareHeaders() {
	var all []string
	for _, need := range r.Needs {
		if need.Topic != Headers {
			continue
		}
		for _, name := range need.Own["compareHeaders"].([]string) {
			if !hasHeader(all, name) {
				all = append(all, name)
			}
		}
	}
	for i := range r.Needs {
		if r.Needs[i].Topic == Headers {
			r.Needs[i].Shared = Changes{"compareHeaders": all}
		}
	}
}

func differsBetweenTries(p *policy.Policy, header string) bool {
	return perTry.MatchString(header) || strings.EqualFold(header, p.RequestIDHeader)
}

func (op *Operation) isCredential(header string) bool {
	named := func(c policy.Credential) bool {
		return c.In == openapi3.ParameterInHeader && strings.EqualFold(c.Name, header)
	}
	return hasHeader([]string{"Authorization", "Proxy-Authorization"}, header) || slices.ContainsFunc(op.Credentials, named)
}

// credentials returns what the operation's security schemes name. All but API keys
// use Authorization or the connection's certificate, which always count.
func (r *resolver) credentials(op spec.Operation) (all []policy.Credential) {
	schemes := cmp.Or(r.doc.Components, &openapi3.Components{}).SecuritySchemes
	for _, requirement := range *cmp.Or(op.Security, &r.doc.Security) {
		for _, name := range slices.Sorted(maps.Keys(requirement)) {
			if ref := schemes[name]; ref != nil && ref.Value != nil && ref.Value.Type == "apiKey" {
				if c := (policy.Credential{In: ref.Value.In, Name: ref.Value.Name}); !slices.Contains(all, c) {
					all = append(all, c)
				}
			}
		}
	}
	return all
}

// isOtherHeader reports whether a parameter is a header, and not the key.
func (op *Operation) isOtherHeader(parameter *openapi3.Parameter) bool {
	isKey := op.Policy.KeyInHeader() && strings.EqualFold(parameter.Name, op.Policy.Header)
	return parameter.In == openapi3.ParameterInHeader && !isKey
}

// UncomparedHeaders returns the request headers that a protected operation declares,
// but in which two requests can differ and still count as the same.
func (op *Operation) UncomparedHeaders() []string {
	var declared []string
	for parameter := range op.AllParameters() {
		if op.isOtherHeader(parameter) {
			declared = append(declared, parameter.Name)
		}
	}
	mediaTypes := slices.Collect(maps.Keys(op.Body().Content))
	if several := len(mediaTypes) > 1 || len(mediaTypes) == 1 && strings.Contains(mediaTypes[0], "*"); several && !hasHeader(declared, "Content-Type") {
		declared = append(declared, "Content-Type")
	}
	return slices.DeleteFunc(declared, func(name string) bool { return hasHeader(op.Policy.CompareHeaders, name) })
}
