package engine

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"net/http"

	"github.com/oapi-idempotency/oapi-idempotency/internal/core"
	"github.com/oapi-idempotency/oapi-idempotency/internal/format/answer"
	"github.com/oapi-idempotency/oapi-idempotency/plugin/idem"
	"github.com/oapi-idempotency/oapi-idempotency/policy"
	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// replay sends a record's answer, to a caller who may have it.
func (x *exchange[C]) replay(key store.Key, done store.Record, credential answer.Credential) error {
	stored, err := answer.Decode(done.Answer)
	switch {
	case err != nil:
		x.op.keys.Unreadable(x.request().Context(), key, err)
		return refused(policy.Unavailable)
	case stored.Credential != "" && done.Fingerprint != x.prints.own:
		return refused(policy.Reused) // no earlier release stored it
	case stored.Status == 0:
		return refused(policy.Unreplayable)
	}
	x.memory.take(len(stored.Body))
	// Where bodies are not compared, a signature may be all that tells a forgery.
	if stored.Credential != credential || x.op.NoFingerprint {
		if passed, err := x.authenticate(key, done, stored); !passed {
			return err
		}
	}
	if stored, err = x.consultHooks(stored); err != nil {
		x.outcome = idem.Withheld
		return err
	}

	x.outcome = idem.Replayed
	w := x.adapter.Writer(x.c)
	applyFields(w.Header(), stored.Header)
	if x.op.replayHeader != "" {
		w.Header()[x.op.replayHeader] = []string{"true"}
	}
	if stored.RequestID != "" {
		w.Header()[x.op.originalIDHeader] = []string{stored.RequestID}
	}
	if x.op.ReplayStatus != 0 && stored.Status/100 == 2 {
		stored.Status = x.op.ReplayStatus
	}
	w.WriteHeader(stored.Status)
	if len(stored.Body) > 0 {
		_, _ = w.Write(stored.Body) // a client that has left will ask again
	}
	return nil
}

// authenticate sends the request through the middleware behind the plugin, as far as
// the handler. One that does not get there has that middleware's answer, unless this
// would pass for the final word on a request that may have had its effect.
func (x *exchange[C]) authenticate(key store.Key, done store.Record, stored answer.Answer) (passed bool, _ error) {
	rec := x.record(nil)
	rec.progress.rehearsal, x.outcome = true, idem.Withheld
	defer x.restore(x.c, x.switchTo(rec.progress.track(x.op.keys.Revisit(x.request().Context(), key, done)), x.c))
	err := x.adapter.Run(x.c, x.next, rec)
	switch said := x.op.facts(rec.answer.Status); {
	case rec.progress.end().reached:
		return rec.retract(), nil
	case rec.guessed:
		rec.reset(rec.unrendered)
		x.reach = PassedOn
		return false, err
	case rec.denies(), said.Class != core.Refused, said.Frees:
	case rec.repeats(stored):
		return rec.retract(), nil // it was this middleware that answered the first request
	case x.op.facts(stored.Status).Class != core.Refused && rec.retract():
		x.op.log.WarnContext(x.request().Context(), "idempotency: middleware behind the plugin refused a retry whose credential is new, "+
			"so its answer is withheld; a check that can refuse what it once passed belongs in the handler", "record", key.String(), "status", rec.answer.Status)
		return false, refused(policy.Unreplayable)
	}
	x.reach = Recorded
	rec.deliver()
	return false, err
}

// repeats reports whether the answer is the stored one, but for the request's id.
func (r *Recorder) repeats(stored answer.Answer) bool {
	body := bytes.ReplaceAll(r.answer.Body, []byte(r.Header().Get(r.op.requestIDHeader)), []byte(stored.RequestID))
	return r.answer.Status == stored.Status && bytes.Equal(body, stored.Body)
}

// aboutTheBody are the headers that are true only of the bytes that they came with.
var aboutTheBody = []answer.Field{
	{Name: "Content-Length"}, {Name: "Content-Encoding"}, {Name: "Content-Digest"}, {Name: "Repr-Digest"}, {Name: "Etag"}, {Name: "Last-Modified"},
}

// consultHooks returns the answer as it is to be sent.
func (x *exchange[C]) consultHooks(stored answer.Answer) (answer.Answer, error) {
	if x.cfg.BeforeReplay == nil && x.cfg.CurrentState == nil {
		return stored, nil
	}
	was := http.Header{}
	applyFields(was, stored.Header)
	replay := idem.Replay{Operation: x.op.ID, Status: stored.Status, Header: was.Clone(), Body: stored.Body}
	if x.cfg.BeforeReplay != nil {
		if err := x.cfg.BeforeReplay(x.c, replay); err != nil {
			return stored, err
		}
	}
	if x.cfg.CurrentState == nil || stored.Status/100 != 2 {
		return stored, nil
	}
	replay.Header = was.Clone()
	body, err := x.cfg.CurrentState(x.c, replay)
	if body != nil {
		stored.Body = body
		stored.Header = append(append(stored.Header, aboutTheBody...), changes(was, replay.Header, "")...)
	}
	return stored, err
}

// credential hashes whatever says who sends r. The key, which no store is given, keeps
// a reader of the store from testing guesses at a password.
func (op *operation) credential(r *http.Request, key string) answer.Credential {
	text := make([]byte, 0, 256)
	add := func(values ...string) {
		text = binary.AppendUvarint(text, uint64(len(values)))
		for _, v := range values {
			text = append(binary.AppendUvarint(text, uint64(len(v))), v...)
		}
	}
	add(key)
	add(r.Header["Authorization"]...)
	if len(op.Credentials) == 0 && len(r.Header["Authorization"]) == 0 {
		add(r.Header["Cookie"]...) // a session that the spec does not mention
	}
	for _, c := range op.Credentials {
		switch c.In {
		case "header":
			add(r.Header.Values(c.Name)...)
		case "query":
			add(r.URL.Query()[c.Name]...)
		case "cookie":
			for _, cookie := range r.CookiesNamed(c.Name) {
				add(c.Name, cookie.Value)
			}
		}
	}
	if r.TLS != nil && len(r.TLS.PeerCertificates) > 0 {
		text = append(text, r.TLS.PeerCertificates[0].Raw...)
	}
	sum := sha256.Sum256(text)
	return answer.Credential(sum[:12])
}
