// Package fingerprint hashes requests, so that a retry can be told from another
// request with the same key.
//
// Fingerprints are a stored format: a request must hash the same in every
// release. So the canonical forms are defined here, and owe nothing to how a
// library happens to print JSON or a query.
//
// Memory follows the size of a body, whatever its shape. JSON takes at most about three
// times that, and small JSON allocates nothing. That is why its reader is here: the
// libraries' are slower, and can take hundreds of times the body for an error's path.
// The tests hold ours to the same verdicts. Forms and multipart bodies are left to the
// standard library.
package fingerprint

import (
	"crypto/sha256"
	"net/http"
	"strings"
	"sync"

	"github.com/oapi-idempotency/oapi-idempotency/policy"
	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// A Hasher fingerprints the requests of one operation. It is safe for concurrent use.
type Hasher struct {
	none, raw      bool
	numbersByValue bool
	ignore         ignored
	headers        comparedHeaders
}

// New returns the hasher that p describes.
func New(p *policy.Policy) *Hasher {
	return &Hasher{
		none:           p.NoFingerprint,
		raw:            p.RawFingerprint,
		numbersByValue: p.NumbersByValue,
		ignore:         newIgnored(p.Ignore),
		headers:        newComparedHeaders(p.CompareHeaders),
	}
}

// Sum returns the fingerprint of r, whose body is given apart.
func (h *Hasher) Sum(r *http.Request, body []byte) store.Fingerprint {
	switch {
	case h.none:
		return methodAndPath("none", r, nil)
	case h.raw:
		return h.headers.add(r, raw(r, body))
	}
	return h.headers.add(r, h.semantic(r, body, false))
}

// Former returns the fingerprint by which r may be on record from an earlier release,
// if that is not its Sum. It is for JSON with names that differ only in case or with
// strings that are not Unicode, and for multipart bodies with an epilogue.
//
// No request's Sum is the former fingerprint of another. It reads the body twice.
func (h *Hasher) Former(r *http.Request, body []byte) (_ store.Fingerprint, differs bool) {
	if h.none || h.raw {
		return store.Fingerprint{}, false
	}
	former := h.headers.add(r, h.semantic(r, body, true))
	return former, former != h.Sum(r, body)
}

// Custom returns the fingerprint of r, with essence standing for its query and body,
// if the policy compares those.
func (h *Hasher) Custom(r *http.Request, essence []byte) store.Fingerprint {
	if h.none {
		return h.Sum(r, nil)
	}
	return h.headers.add(r, methodAndPath("custom", r, essence))
}

func methodAndPath(kind string, r *http.Request, rest []byte) store.Fingerprint {
	return sum(appendHead(make([]byte, 0, 256), kind, r), rest)
}

func appendHead(out []byte, kind string, r *http.Request) []byte {
	return appendSized(appendSized(appendSized(out, kind), r.Method), r.URL.EscapedPath())
}

// raw returns the start of sha256("<method> <url> <body>"), where the URL is the
// path and query as they were sent.
func raw(r *http.Request, body []byte) store.Fingerprint {
	target := r.RequestURI
	if !strings.HasPrefix(target, "/") {
		target = r.URL.RequestURI()
	}
	head := make([]byte, 0, 256)
	head = append(append(head, r.Method...), ' ')
	head = append(append(head, target...), ' ')
	return sum(head, body)
}

// A writer appends canonical forms. Its methods report false for a text that is to
// be compared byte for byte.
type writer struct {
	sorter
	layouts [8]layout // by depth, from the second
	buffer  []byte
	former  bool // it writes what earlier releases did
}

var writers = sync.Pool{New: func() any { return &writer{sorter: newSorter()} }}

// semantic returns a hash of the method, path, query and body that does not
// depend on what serialisers vary.
func (h *Hasher) semantic(r *http.Request, body []byte, former bool) store.Fingerprint {
	w := writers.Get().(*writer)
	w.former = former
	head, ok := w.form(appendHead(w.buffer[:0], "semantic", r), r.URL.RawQuery, nil)
	if !ok {
		head = appendSized(append(head, tagBytes), r.URL.RawQuery)
	}
	out, ok := h.body(w, head, r.Header.Get("Content-Type"), body)
	if ok {
		body = nil
	} else {
		out = append(out[:len(head)], tagBytes)
	}
	fingerprint := sum(out, body)
	if w.buffer = out; cap(out)+8*cap(w.order) <= 256<<10 { // or a large request has bloated it
		writers.Put(w)
	}
	return fingerprint
}

func (h *Hasher) body(w *writer, out []byte, contentType string, body []byte) (_ []byte, ok bool) {
	switch kind := mediaType(contentType); {
	case len(body) == 0:
	case kind == "application/json" || strings.HasSuffix(kind, "+json"):
		return w.json(out, body, h.ignore, h.numbersByValue)
	case kind == "application/x-www-form-urlencoded":
		return w.form(out, string(body), h.ignore)
	case strings.HasPrefix(kind, "multipart/"):
		return w.multipart(out, contentType, body, h.ignore)
	}
	return out, false
}

func mediaType(contentType string) string {
	if contentType == "application/json" { // as it mostly is
		return contentType
	}
	kind, _, _ := strings.Cut(contentType, ";")
	return strings.ToLower(strings.TrimSpace(kind))
}

// sum keeps 128 bits, which puts a typical record in a smaller size class of
// Redis's allocator. A fingerprint is only ever compared with one other.
func sum(head, body []byte) store.Fingerprint {
	h := sha256.New()
	h.Write(head)
	h.Write(body)
	return store.Fingerprint(h.Sum(make([]byte, 0, sha256.Size)))
}
