package retry

import (
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
)

// A wiretap learns from net/http what became of one try. A [Doer] that is not
// built on net/http tells it nothing, and then every error counts as a request
// that may have arrived.
type wiretap struct {
	sought, connected, answered atomic.Int32
}

// attach returns a copy of req, with a body of its own, that reports to w.
func (w *wiretap) attach(req *http.Request) *http.Request {
	req = req.Clone(httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{
		GetConn:              func(string) { w.sought.Add(1) },
		GotConn:              func(httptrace.GotConnInfo) { w.connected.Add(1) },
		GotFirstResponseByte: func() { w.answered.Add(1) },
	}))
	req.Body, _ = req.GetBody() // makeRepeatable's never fails
	return req
}

// neverConnected reports whether the request certainly did not leave.
func (w *wiretap) neverConnected() bool {
	return w.sought.Load() > 0 && w.connected.Load() == 0
}

// resent reports whether, in a try that was answered, an earlier copy of the
// request was not. net/http resends a keyed request, without a word, when a
// kept-alive connection dies.
func (w *wiretap) resent() bool {
	return w.connected.Load() > max(w.answered.Load(), 1)
}
