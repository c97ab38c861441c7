package retry

import (
	"bytes"
	"encoding/json"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/oapi-idempotency/oapi-idempotency/policy"
)

// An answer is the response in which a try ended, and the way that led to it.
type answer struct {
	*http.Response
	head []byte // as much of the body as has been read
	open bool   // the rest of it is still on its way, in Body

	hops     int      // the redirects that were followed
	distance distance // the farthest that one of them passed the write on
	// redirect is the last response to the write itself, if that was a redirect:
	// one that turned the write into a GET, or one that the server had stored.
	redirect *http.Response
}

// A distance is how far a 307 or 308 has taken a write from its operation.
type distance int

const (
	samePlace distance = iota // only the scheme or a trailing slash was mended
	otherHost                 // or another query: whoever answers may know nothing of the key
	otherPath                 // a handler may have sent that redirect after its work
	otherName                 // /v2/charges is where /charges has moved, but /login is not
)

func between(from, to *url.URL) distance {
	switch a, b := path.Clean("/"+from.Path), path.Clean("/"+to.Path); {
	case path.Base(a) != path.Base(b):
		return otherName
	case a != b:
		return otherPath
	case from.Host != to.Host || from.RawQuery != to.RawQuery:
		return otherHost
	}
	return samePlace
}

// retrace goes back over the redirects that the Doer followed.
func (a *answer) retrace(p *policy.Policy) {
	for req := a.Request; req != nil && req.Response != nil; req = req.Response.Request {
		a.hops++
		hop := req.Response
		keepsMethod := hop.StatusCode == http.StatusTemporaryRedirect || hop.StatusCode == http.StatusPermanentRedirect
		if !keepsMethod || isReplay(hop, p) {
			a.redirect = hop
		}
		if keepsMethod && hop.Request != nil {
			a.distance = max(a.distance, between(hop.Request.URL, req.URL))
		}
	}
}

// isAnothers reports whether a success may answer something other than the write: a
// GET, by which a Doer has followed a redirect itself; whatever reaches a page such as
// /login, which creates nothing; or a page where the spec declares none.
func (a *answer) isAnothers(noHTML bool) bool {
	return a.Request != nil && a.Request.Method == http.MethodGet ||
		a.distance == otherName && a.StatusCode != http.StatusCreated || noHTML && a.isPage()
}

// isPage looks at the body too, since some frameworks call everything HTML.
func (a *answer) isPage() bool {
	return mediaType(a.Header) == "text/html" && (a.open || bytes.ContainsRune(a.head, '<') && !json.Valid(a.head))
}

// String describes the answer for an error.
func (a *answer) String() string {
	switch {
	case a.redirect != nil:
		return fmt.Sprintf("%s, and %s %s answered %s", statusLine(a.redirect), a.Request.Method, address(a.Request), statusLine(a.Response))
	case a.distance != samePlace:
		return fmt.Sprintf("%s after a redirect to %s", statusLine(a.Response), address(a.Request))
	case a.isPage():
		return statusLine(a.Response) + " with an HTML page"
	}
	return statusLine(a.Response)
}

func statusLine(resp *http.Response) string {
	return strings.TrimSpace(fmt.Sprint(resp.StatusCode, " ", http.StatusText(resp.StatusCode)))
}

// address leaves out the parts of a URL that may hold a credential.
func address(req *http.Request) string {
	return req.URL.Scheme + "://" + req.URL.Host + req.URL.EscapedPath()
}

func mediaType(h http.Header) string {
	name, _, _ := mime.ParseMediaType(h.Get("Content-Type")) // it has the name even if a parameter is bad
	return name
}

func isJSON(mediaType string) bool {
	return mediaType == "application/json" || strings.HasSuffix(mediaType, "+json")
}
