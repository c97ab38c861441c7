// Package idemtest tests what a handler does when it runs again, with no Redis and
// on any router.
//
// [Twice] sends one request as a client does whose first answer was lost:
//
//	lost, retried := idemtest.Twice(handler, httptest.NewRequest("POST", "/payments", body))
//
// Check that the two agree, and that the effect happened once. To call a strict
// handler or a service directly, give it the context of an [Attempt].
package idemtest

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"io"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/oapi-idempotency/oapi-idempotency/internal/core/attempt"
	"github.com/oapi-idempotency/oapi-idempotency/internal/step"
	"github.com/oapi-idempotency/oapi-idempotency/store"
	"github.com/oapi-idempotency/oapi-idempotency/store/memstore"
)

// An Attempt describes a run of a handler for a key.
type Attempt struct {
	// Key stands for the key and its scope.
	Key string
	// Request stands for the method, the URL and the body. Change it to reuse the
	// key for a different request.
	Request string
	// Started is when the attempt begins; by default, now. Move it past an earlier
	// attempt's Expires to use the key afresh.
	Started time.Time
	// Expires is when the key becomes free; by default, a day after Started.
	Expires time.Time
	// Lost says that another attempt has taken the key over.
	Lost bool
}

// Context returns a context like the one that the plugin gives a handler, for
// packages once and idem. Each call makes another attempt, so the second is a rerun.
func (a Attempt) Context(parent context.Context) context.Context {
	started, request := cmp.Or(a.Started, time.Now()), sha256.Sum256([]byte(a.Request))
	return attempt.With(parent, &attempt.Run{
		Host:        step.Anywhere(),
		Rerun:       true,
		Key:         store.NewKey([]string{"idemtest"}, a.Key),
		Fingerprint: store.Fingerprint(request[:]),
		Started:     started,
		Expires:     cmp.Or(a.Expires, started.Add(24*time.Hour)),
		Lease:       lease{lost: a.Lost},
	})
}

type lease struct{ lost bool }

func (l lease) Confirm(context.Context) error {
	if l.lost {
		return store.ErrLost
	}
	return nil
}

// Twice has h serve r two times, as two attempts at one new key, and returns both
// answers. It panics if r's body cannot be read.
//
// If h includes the plugin, r needs a key of its own and the plugin a [Forgetful]
// store. With any other the second answer is a replay, which does not test the handler.
// On Gin h must include it, as a *gin.Context does not pass on its request's values.
func Twice(h http.Handler, r *http.Request) (lost, retried *httptest.ResponseRecorder) {
	body, err := io.ReadAll(cmp.Or[io.ReadCloser](r.Body, http.NoBody))
	if err != nil {
		panic("idemtest: reading the request's body: " + err.Error())
	}
	a := Attempt{Key: rand.Text(), Expires: time.Now().Add(24 * time.Hour)}
	send := func() *httptest.ResponseRecorder {
		w, try := httptest.NewRecorder(), r.Clone(a.Context(r.Context()))
		try.Body = io.NopCloser(bytes.NewReader(body))
		h.ServeHTTP(w, try)
		return w
	}
	return send(), send()
}

// Forgetful returns a store in memory that loses each key as its answer is saved,
// so that every retry reaches the handler.
func Forgetful() store.Store { return forgetful{memstore.New()} }

type forgetful struct{ store.Store }

func (f forgetful) Save(ctx context.Context, a store.Attempt, _ []byte) error {
	return f.Release(ctx, a)
}
