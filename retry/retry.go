// Package retry is the client's half of an idempotent API. It gives each call
// to a marked operation one key, and sends the same request until the server
// answers it.
//
// Programs use it through the generated client:
//
//	client, err := api.NewIdempotentClient(url, retry.Config{})
//	resp, err := client.CreateOrderWithResponse(ctx, order, retry.Key("order:"+id))
//
// Without [Key], a call gets a random one. [Observe] tells how a call went. One
// that may have had its effect, but has no answer to show, fails with
// [ErrOutcomeUnknown]. So does one that ends on a 5xx, unless that is the server's
// word that its store is unavailable.
//
// A refusal that a call returns hides no effect. Where the key may have had one, in
// an earlier try or because the caller chose it, the client asks once more, and returns
// a refusal only if it comes back as a replay: anything else could be the word of a
// proxy or of middleware that knows nothing of the earlier request.
//
// # Retries
//
// The client retries transport errors, answers that break off, 408, 425, 429, 5xx and
// inFlight, as [Config] allows. It stops at a replay, at unknown and unreplayable, and
// at what cannot succeed: a bad URL or header, a refused certificate or redirect, or a
// [Permanent] error. It also stops once a 307 or 308 has passed the write on, unless that
// only changed the scheme or a trailing slash, or its target turned the write away.
//
// A success must answer the write itself. These count only as replays: the answer to
// a GET that a redirect led to, an HTML page where the spec declares none, and anything
// but a 201 behind a redirect that changes the path's last segment, as to /login.
//
// # Large bodies and streams
//
// A request's body of over 256 KiB is not copied if it is a bytes.Buffer, can seek, or has
// the caller's own GetBody, unless it holds the key. A file that changes is not sent again.
//
// An answer is read before the call returns, so that one which breaks off is fetched
// again. Three kinds are passed on as they arrive, and fail in Read with
// ErrOutcomeUnknown instead: a success of unknown length with a streaming type, such as
// text/event-stream; any other, except JSON, that has not ended after a second; and what
// exceeds both maxResponseBytes and 1 MiB. To read those, call the generated method
// without WithResponse.
package retry

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/oapi-idempotency/oapi-idempotency/internal/format/pathtemplate"
	"github.com/oapi-idempotency/oapi-idempotency/policy"
)

// A Doer sends a request. [http.Client] is one, as is every generated
// HttpRequestDoer.
type Doer interface {
	Do(*http.Request) (*http.Response, error)
}

// Wrap returns a Doer that sends the marked operations of ops through next with
// a key and retries, and any other request once. It is safe for concurrent use
// if next is. Generated code calls it.
//
// The paths of ops are relative to server, an absolute URL. An operation with a
// nil Policy is unmarked: list those whose path could be taken for a marked
// one's, as /charges/search could for /charges/{id}.
func Wrap(next Doer, server string, ops []policy.Operation, cfg Config) (Doer, error) {
	u, err := url.Parse(strings.TrimSuffix(server, "/") + "/")
	switch {
	case next == nil:
		return nil, errors.New("retry: the Doer is nil")
	case cfg.MaxTries < 0 || min(cfg.MaxElapsed, cfg.InitialInterval, cfg.MaxInterval) < 0:
		return nil, errors.New("retry: no field of Config may be negative")
	case err != nil || u.Scheme == "" || u.Host == "":
		return nil, fmt.Errorf("retry: the server is %q, not a URL such as https://api.example.com", server)
	}
	// This is how a generated client arrives at the start of its paths.
	base := u.ResolveReference(&url.URL{Path: "./"}).EscapedPath()
	c := &client{next: next}
	for _, op := range ops {
		marked, err := newOperation(op, cfg)
		if err != nil {
			return nil, fmt.Errorf("retry: the policy of %s: %w", op.ID, err)
		}
		c.routes.Add(op.Method, base+strings.TrimPrefix(op.Path, "/"), marked)
	}
	return c, nil
}

type client struct {
	next   Doer
	routes pathtemplate.Table[*operation] // nil where it is unmarked
}

// Do implements [Doer].
func (c *client) Do(req *http.Request) (*http.Response, error) {
	ctx, report := takeObserver(req.Context())
	req = req.Clone(ctx)
	given, op := takeKey(req.Header), c.routes.Find(takePin(req))
	if op == nil {
		*report = Call{Tries: 1}
		preventResending(req)
		return c.next.Do(req)
	}
	x := &exchange{Call: Call{Key: given}, next: c.next, op: op, req: req, inDoubt: given != ""}
	defer func() { *report = x.Call }()
	return x.finish(x.run())
}
