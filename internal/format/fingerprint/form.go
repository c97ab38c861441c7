package fingerprint

import (
	"bytes"
	"crypto/sha256"
	"io"
	"mime"
	"mime/multipart"
	"net/url"
	"runtime"
)

// form appends a query or a URL-encoded form. Package url takes 10,000 fields at most.
func (w *writer) form(out []byte, encoded string, ignore ignored) (_ []byte, ok bool) {
	if encoded == "" {
		return append(out, tagForm, tagEnd), true
	}
	fields, err := url.ParseQuery(encoded)
	if err != nil {
		return out, false
	}
	return w.fields(reserve(out, len(encoded)), fields, ignore), true
}

func (w *writer) fields(out []byte, fields map[string][]string, ignore ignored) []byte {
	out, list := open(out, tagForm)
	for name, values := range fields {
		for _, value := range values {
			if !ignore[name].whole() {
				longer, member := begin(out)
				out = end(appendSized(appendSized(longer, name), value), member)
			}
		}
	}
	return w.close(out, list)
}

// readers lets no more large multipart bodies be read at once than there are processors.
// More would be no quicker, and each can hold twelve times its size meanwhile.
var readers = make(chan struct{}, runtime.GOMAXPROCS(0))

// multipart appends each part's header and content, under the name of its form
// field. Parts that are not form fields have no name, and so keep their order.
func (w *writer) multipart(out []byte, contentType string, body []byte, ignore ignored) (_ []byte, ok bool) {
	_, params, err := mime.ParseMediaType(contentType)
	// The reader takes a body that stops within a part's header for a whole one.
	last := []byte("\n--" + params["boundary"] + "--")
	if err != nil || !bytes.HasSuffix(bytes.TrimSpace(body), last) && (w.former || !bytes.Contains(body, last)) {
		return out, false
	}
	if len(body) > 64<<10 {
		readers <- struct{}{}
		defer func() { <-readers }()
	}
	parts, content, buffer := multipart.NewReader(bytes.NewReader(body), params["boundary"]), sha256.New(), make([]byte, 4<<10)
	out, list := open(out, tagMultipart)
	for all := newSorter(); ; content.Reset() {
		part, err := parts.NextRawPart()
		if err == io.EOF { // one that wraps it is a body that was cut short
			return all.close(out, list), true
		} else if err != nil {
			return out, false
		}
		if _, err := io.CopyBuffer(content, part, buffer); err != nil {
			return out, false
		}
		if name := part.FormName(); !ignore[name].whole() {
			longer, member := begin(out)
			out = end(content.Sum(w.fields(appendSized(longer, name), part.Header, nil)), member)
			if name == "" { // it sorts first, and so need not be held: it can be seven times its source
				all.take(out, []int{member - 1})
				out = out[:member-1]
			}
		}
	}
}
