package step

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/oapi-idempotency/oapi-idempotency/internal/step/table"
	"github.com/oapi-idempotency/oapi-idempotency/store"
)

const (
	// version is that of a head. Releases that know only 1 fail on it, and run nothing.
	version = 2
	// pageSize is how long a head may get before its log moves to a row of its own, so
	// that a step never rewrites more than this of those before it.
	pageSize = 1024
)

// A head is the column "steps" of a key's own row. As JSON it is a stored format. Each further
// line of that column is the mark of a lock: a head with a torn step.
type head struct {
	Version int `json:"version"`
	// Stamp is new with each write, so that equal text means an equal history.
	Stamp     string `json:"stamp"`
	Operation string `json:"operation,omitempty"`
	// Ends is when the key expires, while an unfinished task keeps its rows from doing so.
	Ends int64 `json:"ends,omitempty"`
	// Pages is how many earlier parts of the log there are. See [pageKey].
	Pages int     `json:"pages,omitempty"`
	Log   []entry `json:"log,omitempty"`
	// Unordered is what version 1 had in place of a log.
	Unordered map[string]entry `json:"steps,omitempty"`
}

// An entry is the state of a step. A later one of the same name replaces it.
type entry struct {
	Name string `json:"name"`
	// Attempt is the token of the attempt that wrote it.
	Attempt string `json:"attempt,omitempty"`
	// Result is empty if Sealed is not.
	Result json.RawMessage `json:"result,omitempty"`
	Sealed []byte          `json:"sealed,omitempty"`
	// Key is for another service.
	Key      string `json:"key,omitempty"`
	AnyOrder bool   `json:"anyOrder,omitempty"`
	State    state  `json:"state,omitempty"`
}

// A state says why an entry is not simply done.
type state string

const (
	// unsettled is a call that has begun.
	unsettled state = "unsettled"
	// torn is written before a step's function and replaced after it, so it commits
	// only if the transaction ends in between.
	torn   state = "torn"
	erased state = "erased"
	// unfinished is a task that has begun. Its result is a ticket.
	unfinished state = "unfinished"
)

// keyPrefix begins the name of a step that has a key for another service.
const keyPrefix = "key:"

func (e entry) hasResult() bool { return e.Result != nil || e.Sealed != nil }

// label is the step's name as its handler knows it.
func (e entry) label() string {
	if e.Key != "" && (e.hasResult() || e.State != "") {
		return strings.TrimPrefix(e.Name, keyPrefix)
	}
	return e.Name
}

// A history is the steps that a key has committed.
type history struct {
	row   table.Row
	head  head
	pages []table.Row

	steps  []*entry // in the order of their first commits
	byName map[string]*entry
	// open has all of them that may stand in a new one's way.
	open  []*entry
	torn  *entry
	tasks int // that are unfinished
}

// Never is when the steps of an unfinished task expire, and those of its caller.
var Never = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// ends returns when the key expires, if its tasks have finished by then.
func (h *history) ends() int64 { return cmp.Or(h.head.Ends, h.row.Expires) }

// newHistory returns one without steps, for the row.
func newHistory(row table.Row, h head) *history {
	return &history{row: row, head: h, byName: map[string]*entry{}}
}

func (h *history) empty() bool { return len(h.steps) == 0 }

// pageKey returns the hash of the row with the nth part of a key's log, from 1. It
// begins with what no length does, so no scope and key have it.
func pageKey(key store.Key, n int) store.Key {
	sum := sha256.Sum256(fmt.Appendf(slices.Repeat([]byte{0xff}, 11), "%s %d", key, n))
	return store.Key(sum[:])
}

// doorKey returns the hash of the row that stands in for a key's own. See [step.join].
func doorKey(key store.Key) store.Key { return pageKey(key, 0) }

// load reads the history whose head is in row, if that exists.
func (r *Runner) load(ctx context.Context, tx table.Tx, row table.Row) (*history, error) {
	h := newHistory(row, head{})
	if !row.Exists() {
		return h, nil
	}
	if err := h.head.parse(row.Steps); err != nil {
		return nil, err
	}
	h.pages = make([]table.Row, h.head.Pages)
	var reads []table.Statement
	for i := range h.pages {
		h.pages[i].Key = pageKey(row.Key, i+1)
		reads = append(reads, r.table.Read(&h.pages[i])...)
	}
	if err := tx.Send(ctx, reads...); err != nil {
		return nil, err
	}
	for _, page := range h.pages {
		var log []entry
		if err := json.Unmarshal(page.Steps, &log); err != nil {
			return nil, unreadable("is damaged, in part %s: %v", page.Key, err)
		}
		h.note(log...)
	}
	h.note(h.head.Log...)
	return h, nil
}

var newline = []byte{'\n'}

func (h *head) parse(text []byte) error {
	if i := bytes.LastIndex(text, newline); i >= 0 {
		var mark head
		err := cmp.Or(h.parse(text[:i]), mark.parse(text[i+1:]))
		h.Log = append(h.Log, mark.Log...)
		return err
	}
	if len(text) == 0 { // version 1 wrote this before a function, which then committed it
		h.Log = []entry{{Name: "?", State: torn}}
		return nil
	}
	err := json.Unmarshal(text, h)
	for _, name := range slices.Sorted(maps.Keys(h.Unordered)) {
		e := h.Unordered[name]
		key := strings.Trim(string(e.Result), `"`)
		if e.Name = name; strings.HasPrefix(name, keyPrefix) && uuid.Validate(key) == nil {
			e.Key, e.Result = key, nil
		}
		h.Log = append(h.Log, e)
	}
	h.Unordered = nil
	switch {
	case h.Version > version:
		return unreadable("has format %d, and this release reads up to %d", h.Version, version)
	case err != nil:
		return unreadable("is damaged: %v", err)
	case h.Version < 1 || h.Pages < 0 || h.Pages+len(h.Log) == 0:
		return unreadable("is damaged: it has format %d, and no steps", h.Version)
	}
	return nil
}

func unreadable(format string, args ...any) error {
	return fmt.Errorf("%w: its row %s", store.ErrUnreadable, fmt.Sprintf(format, args...))
}

// text returns the head as it is stored.
func (h head) text() []byte {
	h.Version, h.Stamp = version, token()
	return marshal(h)
}

func token() string { return strconv.FormatUint(rand.Uint64(), 36) }

// marshal is for values that hold only text, numbers and valid JSON, and so cannot fail.
func marshal[T head | []entry | titles](v T) []byte {
	text, _ := json.Marshal(v)
	return text
}

func (h *history) note(log ...entry) {
	for _, next := range log {
		e := h.byName[next.Name]
		if e == nil {
			e = new(entry)
			h.steps, h.byName[next.Name] = append(h.steps, e), e
		}
		if e.State == unfinished {
			h.tasks--
		}
		*e, h.open = next, append(h.open, e)
		switch e.State {
		case unfinished:
			h.tasks++
		case torn:
			h.torn = e
		}
	}
}

// save adds the entries, has all rows last until expires at least, and returns the
// statements that store both and take the lock's mark away.
func (h *history) save(t *table.Table, expires int64, log ...entry) (writes []table.Statement) {
	if expires <= h.ends() && len(log) == 0 {
		return t.Put(h.row)
	}
	h.note(log...)
	if expires, h.head.Ends = max(expires, h.ends()), 0; h.tasks > 0 {
		expires, h.head.Ends = Never.UnixMilli(), expires
	}
	unchanged := len(h.pages)
	if expires != h.row.Expires {
		h.row.Expires, unchanged = expires, 0
	}
	h.head.Log = append(h.head.Log, log...)
	if h.row.Steps = h.head.text(); len(h.row.Steps) > pageSize && len(h.head.Log) > 0 {
		h.head.Pages++
		h.pages = append(h.pages, table.Row{Key: pageKey(h.row.Key, h.head.Pages), Steps: marshal(h.head.Log)})
		h.head.Log = nil
		h.row.Steps = h.head.text()
	}
	for _, page := range h.pages[unchanged:] {
		page.Fingerprint, page.Expires = h.row.Fingerprint, h.row.Expires
		writes = append(writes, t.Put(page)...)
	}
	return append(writes, t.Put(h.row)...)
}

// dropPages returns the statements that remove the pages of a key with this head.
func (h head) dropPages(t *table.Table, key store.Key) (writes []table.Statement) {
	for n := range h.Pages {
		writes = append(writes, t.Put(table.Row{Key: pageKey(key, n+1)})...)
	}
	return writes
}
