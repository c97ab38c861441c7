package retry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
)

// An editor is not told its operation, and so not the name of the key's header.
// Key therefore uses the usual name, and leaves a mark by which the client knows
// to move the key or drop it. A header without values is never sent.
const (
	usualHeader = "Idempotency-Key"
	keyMark     = "Oapi-Idempotency-Key-Given"
)

// Key returns a request editor that chooses the key of one call: a key from your own
// data, for a call that must have its effect once even if the program restarts, or
// that of a call which ended in [ErrOutcomeUnknown].
//
// It overrules the operation's key parameter or field, and does nothing on an
// unmarked operation. A blank string and the nil UUID fail the call, since a random
// key in their place could repeat an effect.
func Key(key string) func(context.Context, *http.Request) error { return givenKey(key).edit }

// Resume is [Key].
//
// Deprecated: Use [Key].
func Resume(key string) func(context.Context, *http.Request) error { return Key(key) }

type givenKey string

func (key givenKey) edit(_ context.Context, req *http.Request) error {
	if !isKey(string(key)) {
		return fmt.Errorf("retry: %q is not a key; leave out retry.Key to have a random one", key)
	}
	req.Header.Set(usualHeader, string(key))
	req.Header[keyMark] = nil
	return nil
}

// CheckEditors fails if one of the editors that a client has for all its calls is a
// [Key]. Generated code calls it.
func CheckEditors[Editor ~func(context.Context, *http.Request) error](editors []Editor) error {
	code := reflect.ValueOf(Key("")).Pointer() // the values of one method share it
	if slices.ContainsFunc(editors, func(e Editor) bool { return reflect.ValueOf(e).Pointer() == code }) {
		return errors.New("retry: with retry.Key as an option of the client, every call would get the first one's answer; pass it to one call")
	}
	return nil
}

// takeKey removes what [Key] put in h, and returns it.
func takeKey(h http.Header) (key string) {
	if _, marked := h[keyMark]; marked {
		key = h.Get(usualHeader)
		h.Del(usualHeader)
		h.Del(keyMark)
	}
	return key
}

type observerKey struct{}

// Observe returns a request editor that has *call filled in by the time that
// the call returns, whether it succeeds or fails. Pass it to a single call.
func Observe(call *Call) func(context.Context, *http.Request) error {
	return func(_ context.Context, req *http.Request) error {
		*req = *req.WithContext(context.WithValue(req.Context(), observerKey{}, call))
		return nil
	}
}

// takeObserver returns where to report a call, and a context from which calls
// that the transport makes of its own cannot inherit that place.
func takeObserver(ctx context.Context) (context.Context, *Call) {
	if call, _ := ctx.Value(observerKey{}).(*Call); call != nil {
		return context.WithValue(ctx, observerKey{}, nil), call
	}
	return ctx, new(Call)
}

// pinned opens the note that [Pin] leaves in a request's Pattern. Only servers use
// that field, so unlike a header no editor signs it, and unlike the context none
// replaces it.
const pinned = "oapi-idempotency "

// Pin is a request editor that notes a request's method and URL, so that the
// request stays its operation's whatever later editors make of those. Generated
// code puts it before all other editors.
func Pin(_ context.Context, req *http.Request) error {
	req.Pattern = pinned + req.Method + " " + target(req.URL)
	return nil
}

// takePin removes what [Pin] put in req, and returns what to find its operation by.
func takePin(req *http.Request) (method, _ string) {
	note, ok := strings.CutPrefix(req.Pattern, pinned)
	if !ok {
		return req.Method, target(req.URL)
	}
	req.Pattern = ""
	method, note, _ = strings.Cut(note, " ")
	return method, note
}

func target(u *url.URL) string { return u.EscapedPath() + "?" + u.RawQuery + "#" + u.Fragment }
