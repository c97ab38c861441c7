package main

import (
	"bufio"
	"context"
	"database/sql"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/gen"
	"github.com/oapi-idempotency/oapi-idempotency/internal/testkit/redistest"
	"github.com/oapi-idempotency/oapi-idempotency/retry"
	"github.com/oapi-idempotency/oapi-idempotency/store"
	"github.com/oapi-idempotency/oapi-idempotency/store/keys"
	"github.com/oapi-idempotency/oapi-idempotency/store/redisstore"
)

// TestMain lets the test binary be the server, so that a real process has the race
// detector too.
func TestMain(m *testing.M) {
	if os.Getenv("BE_THE") == "server" {
		main()
		return
	}
	os.Exit(m.Run())
}

// command returns the server, in a new folder and on a free port.
func command(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), self, append([]string{"-addr", "127.0.0.1:0"}, args...)...)
	cmd.Dir = t.TempDir()
	cmd.Env = append(os.Environ(), "BE_THE=server", "REDIS_URL=", "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	return cmd
}

// A process is a running server.
type process struct {
	*exec.Cmd
	url      string
	greeting string // its output up to the curl command, which is the last line
	output   *bufio.Scanner
}

func launch(t *testing.T, cmd *exec.Cmd) *process {
	t.Helper()
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	cmd.Stderr = t.Output()
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the end of the test kills it

	p := &process{Cmd: cmd, output: bufio.NewScanner(stdout)}
	p.greeting = p.readUntil(t, "curl ")
	_, after, _ := strings.Cut(p.greeting, "Listening on ")
	p.url = strings.Fields(after)[0]
	return p
}

// readUntil returns the output up to a line that starts with prefix.
func (p *process) readUntil(t *testing.T, prefix string) string {
	t.Helper()
	var lines []string
	for p.output.Scan() {
		if lines = append(lines, p.output.Text()); strings.HasPrefix(p.output.Text(), prefix) {
			return strings.Join(lines, "\n")
		}
	}
	require.FailNow(t, "the server ended", "without %q, after %q", prefix, lines)
	return ""
}

func (p *process) get(t *testing.T, path string) string {
	t.Helper()
	resp, err := http.Get(p.url + path)
	require.NoError(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, resp.StatusCode)
	return string(body)
}

// client makes up to tries tries a call, or with 0 as many as it takes.
func (p *process) client(t *testing.T, tries int) *gen.ClientWithResponses {
	t.Helper()
	cfg := retry.Config{MaxTries: tries, MaxInterval: 100 * time.Millisecond}
	client, err := gen.NewIdempotentClient(p.url, cfg, gen.WithRequestEditorFn(func(_ context.Context, req *http.Request) error {
		req.Header.Set("Authorization", "Bearer rstr_test_org1_user1")
		req.Header.Set("X-Api-Key", "sk_test_account1")
		return nil
	}))
	require.NoError(t, err)
	return client
}

// A site is one store and one ledger, which its servers share.
type site struct {
	flag, url string // lead to the store
	keys      *keys.Manager
	ledger    string
	redis     *redis.Client // if that is the store
}

func newSite(t *testing.T) site {
	t.Helper()
	server := redistest.Start(t)
	records, err := redisstore.New(t.Context(), server.Client(t), redisstore.Config{})
	require.NoError(t, err)
	s := siteOn(t, records, "-redis", "redis://"+server.Addr)
	s.redis = server.Client(t)
	return s
}

func siteOn(t *testing.T, records store.Store, flag, url string) site {
	t.Helper()
	manager, err := keys.New(records)
	require.NoError(t, err)
	return site{flag: flag, url: url, keys: manager, ledger: filepath.Join(t.TempDir(), "ledger.db")}
}

func (s site) launch(t *testing.T) *process {
	t.Helper()
	return launch(t, command(t, "-db", s.ledger, s.flag, s.url))
}

// lockLedger makes every handler that writes wait until unlock is called.
func (s site) lockLedger(t *testing.T) (unlock func()) {
	t.Helper()
	db, err := sql.Open("sqlite", s.ledger+"?_busy_timeout=10000&_txlock=immediate")
	require.NoError(t, err)
	tx, err := db.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	return func() {
		require.NoError(t, tx.Rollback())
		require.NoError(t, db.Close())
	}
}

// await waits until n keys are in a state.
func (s site) await(t *testing.T, n int, state store.State) {
	t.Helper()
	require.Eventually(t, func() bool {
		found := 0
		for _, err := range s.keys.List(t.Context(), state) {
			if err == nil {
				found++
			}
		}
		return found == n
	}, time.Minute, 10*time.Millisecond)
}

var (
	charge     = gen.NewCharge{Amount: 1999, Currency: "USD"}
	withdrawal = gen.NewWithdrawal{Asset: "USDT", Amount: 300, Address: "T1"}
)

// delivery returns the account's newest webhook delivery.
func delivery(t *testing.T, c *gen.ClientWithResponses) gen.WebhookDelivery {
	t.Helper()
	resp, err := c.ListWebhookDeliveriesWithResponse(t.Context(), nil)
	require.NoError(t, err)
	return resp.JSON200.Data[0]
}

func newDelivery(t *testing.T, c *gen.ClientWithResponses) (id string) {
	t.Helper()
	_, err := c.CreateChargeWithResponse(t.Context(), charge)
	require.NoError(t, err)
	return delivery(t, c).Id
}

func balance(t *testing.T, c *gen.ClientWithResponses) int64 {
	t.Helper()
	resp, err := c.ListBalancesWithResponse(t.Context(), nil)
	require.NoError(t, err)
	return resp.JSON200.Data[0].Amount
}
