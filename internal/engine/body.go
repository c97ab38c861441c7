package engine

import (
	"bytes"
	"errors"
	"net/http"
	"os"

	"github.com/oapi-idempotency/oapi-idempotency/plugin/idem"
	"github.com/oapi-idempotency/oapi-idempotency/policy"
)

var errBodyGone = errors.New("middleware before the plugin read the request's body and did not put it back, " +
	"so requests cannot be told apart; restore the body there, or move it to Routes.After")

// A body is a request's body, read into memory.
type body struct {
	data []byte
	read bool
	bytes.Reader
}

func (*body) Close() error { return nil }

// readBody fills x.body, if that is still to do, and leaves the request's body to
// be read again. Uploads share the memory by their caller's name.
func (x *exchange[C]) readBody(caller []string) (err error) {
	if x.body.read {
		return nil
	}
	r := x.request()
	x.body.read = true
	x.body.data, err = x.memory.upload(x.adapter.Writer(x.c), r, caller, x.op.MaxRequestBytes)
	switch _, overOuterLimit := errors.AsType[*http.MaxBytesError](err); {
	case overOuterLimit, errors.Is(err, errOverLimit):
		return refused(policy.TooLarge)
	case errors.Is(err, errOverBudget), errors.Is(err, errOverShare):
		x.memory.giveBack()
		x.overload.Do(func() { x.op.log.ErrorContext(r.Context(), "idempotency: "+err.Error()) })
		return refused(policy.Unavailable)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return &idem.Error{Status: http.StatusRequestTimeout, Message: "The request's body did not arrive in time", Err: err}
	case errors.Is(err, http.ErrBodyReadAfterClose):
		return x.op.miswired(r, errBodyGone)
	case err != nil:
		return &idem.Error{Status: http.StatusBadRequest, Message: "The request's body could not be read", Err: err}
	case len(x.body.data) > 0:
		x.body.Reset(x.body.data)
		r.Body = &x.body
	case r.ContentLength > 0, r.ContentLength < 0 && x.op.NeedsBody, len(r.PostForm) > 0, r.MultipartForm != nil:
		return x.op.miswired(r, errBodyGone)
	}
	return nil
}
