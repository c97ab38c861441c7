package retry

import (
	"cmp"
	"net/http"
	"strconv"
	"time"

	"github.com/oapi-idempotency/oapi-idempotency/policy"
)

// Config says how long a call keeps trying. Its zero value is ready to use.
//
// Nothing here interrupts a try. Bound each try with [http.Client.Timeout], and
// the whole call with its context.
type Config struct {
	// MaxElapsed is the time from the start of a call after which no new try
	// begins. The default is four of the operation's leases, and at least a
	// minute, plus its wait, so that a call outlasts the crash of a server. It is
	// always cut to half the operation's ttl, since an expired key would run the
	// request again.
	MaxElapsed time.Duration
	// MaxTries limits the tries of a call, the one that confirms a refusal
	// included. The default is no limit.
	MaxTries int
	// InitialInterval is the first wait between tries, 100 ms by default. Each
	// wait is twice the last, give or take half, on top of any Retry-After.
	InitialInterval time.Duration
	// MaxInterval is where the waits stop doubling, 5 s by default.
	MaxInterval time.Duration
}

// under returns c with the defaults and limits that apply under p.
func (c Config) under(p *policy.Policy) Config {
	c.MaxElapsed = min(cmp.Or(c.MaxElapsed, max(4*p.Lease, time.Minute)+p.Wait), p.TTL/2)
	c.MaxInterval = min(cmp.Or(c.MaxInterval, max(5*time.Second, c.InitialInterval)), never/2) // so that no wait overflows
	c.InitialInterval = min(cmp.Or(c.InitialInterval, 100*time.Millisecond), c.MaxInterval)
	return c
}

// never is a wait beyond any budget, yet safe to add to.
const never = 1 << 32 * time.Second

// retryAfter returns the wait that an answer asks for, as a date or in seconds, which
// some servers give with a fraction.
func retryAfter(h http.Header) time.Duration {
	value := h.Get("Retry-After")
	if date, err := http.ParseTime(value); err == nil {
		return min(max(time.Until(date), 0), never)
	}
	seconds, _ := strconv.ParseFloat(value, 64) // 0 for nonsense, infinity on overflow
	if seconds > 0 {
		return time.Duration(min(seconds, never.Seconds()) * float64(time.Second))
	}
	return 0
}
