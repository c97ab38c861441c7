//go:build slow

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/gen"
	"github.com/oapi-idempotency/oapi-idempotency/internal/testkit/faultproxy"
	"github.com/oapi-idempotency/oapi-idempotency/internal/testkit/pgtest"
	"github.com/oapi-idempotency/oapi-idempotency/retry"
	"github.com/oapi-idempotency/oapi-idempotency/store"
	"github.com/oapi-idempotency/oapi-idempotency/store/pgstore"
)

func newPostgresSite(t *testing.T) site {
	t.Helper()
	db := pgtest.Start(t).Database(t)
	records, err := pgstore.New(t.Context(), db.Pool(t), pgstore.Config{})
	require.NoError(t, err)
	t.Cleanup(records.Close)
	return siteOn(t, records, "-postgres", db.URL())
}

// An operator runs the commands of docs/operations.md as they stand there.
type operator struct {
	*testing.T
	site
	tool, dir string
	commands  map[string]string // the first for each verb
}

func newOperator(t *testing.T, s site, tool string) operator {
	page, err := os.ReadFile("../../docs/operations.md")
	require.NoError(t, err)
	o := operator{t, s, tool, t.TempDir(), map[string]string{}}
	for _, match := range slices.Backward(regexp.MustCompile(`go tool oapi-idempotency (keys (\w+) [^\r\n]*)`).FindAllStringSubmatch(string(page), -1)) {
		o.commands[match[2]] = strings.Replace(match[1], "-redis", s.flag, 1)
	}
	return o
}

func (o operator) run(verb string, env ...string) string {
	o.Helper()
	require.Contains(o, o.commands, verb)
	cmd := exec.CommandContext(o.Context(), "sh", "-c", `"$0" `+o.commands[verb], o.tool)
	cmd.Dir = o.dir
	cmd.Env = append([]string{"URL=" + o.url, "STEPS=sqlite:" + o.ledger, "ACCOUNT=" + account}, env...)
	out, err := cmd.CombinedOutput()
	require.NoError(o, err, "%s", out)
	delete(o.commands, verb)
	return string(out)
}

// dieAfterTheEffect has a server count an attempt at a delivery, and kills it as it
// is about to store the answer.
func (s site) dieAfterTheEffect(t *testing.T, deliveryID, key string) {
	direct, err := url.Parse(s.url)
	require.NoError(t, err)
	proxy, err := faultproxy.Start(direct.Host)
	require.NoError(t, err)
	defer proxy.Close()
	s.url = strings.Replace(s.url, direct.Host, proxy.Addr, 1)
	doomed := s.launch(t)
	proxy.Set(func(_ context.Context, sent []byte) faultproxy.Fate {
		if !bytes.Contains(sent, []byte(deliveryID)) {
			return faultproxy.Pass
		}
		_ = doomed.Process.Kill()
		return faultproxy.Cut
	})
	_, err = doomed.client(t, 1).ReplayWebhookDeliveryWithResponse(t.Context(), deliveryID, retry.Key(key))
	require.ErrorIs(t, err, retry.ErrOutcomeUnknown)
}

// dieBeforeTheEffect kills a server whose handler waits for the ledger.
func (s site) dieBeforeTheEffect(t *testing.T, deliveryID, key string) {
	doomed := s.launch(t)
	defer s.lockLedger(t)()
	var call sync.WaitGroup
	defer call.Wait()
	call.Go(func() {
		_, _ = doomed.client(t, 1).ReplayWebhookDeliveryWithResponse(t.Context(), deliveryID, retry.Key(key))
	})
	require.Eventually(t, func() bool {
		info, err := s.keys.Show(t.Context(), keyOf(key))
		return err == nil && info.State == store.Running
	}, time.Minute, 10*time.Millisecond)
	require.NoError(t, doomed.Process.Kill())
}

// account is the scope of the test's client.
const account = "account1"

func keyOf(key string) store.Key { return store.NewKey([]string{account}, key) }

// This waits out the spec's real lease of 15 seconds.
func TestTheRunbook(t *testing.T) {
	t.Parallel()
	tool := filepath.Join(t.TempDir(), "oapi-idempotency")
	out, err := exec.CommandContext(t.Context(), "go", "build", "-o", tool, "../oapi-idempotency").CombinedOutput()
	require.NoError(t, err, "%s", out)
	for name, start := range map[string]func(*testing.T) site{"Redis": newSite, "PostgreSQL": newPostgresSite} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			followTheRunbook(t, start(t), tool)
		})
	}
}

func followTheRunbook(t *testing.T, s site, tool string) {
	survivor := s.launch(t)
	o, client := newOperator(t, s, tool), survivor.client(t, 0)
	id := newDelivery(t, client)
	send := func(key string) (body string, _ retry.Call, _ error) {
		var call retry.Call
		resp, err := client.ReplayWebhookDeliveryWithResponse(t.Context(), id, retry.Key(key), retry.Observe(&call))
		if err != nil {
			return "", call, err
		}
		require.NotNil(t, resp.JSON200, "%s", resp.Body)
		return string(resp.Body), call, nil
	}
	s.dieAfterTheEffect(t, id, "happened")
	s.dieBeforeTheEffect(t, id, "did not")
	s.await(t, 2, store.Abandoned)
	for _, key := range []string{"happened", "did not"} {
		_, _, err := send(key)
		require.ErrorIs(t, err, retry.ErrOutcomeUnknown)
	}

	listed := o.run("list")
	row := func(key string) []string {
		match := regexp.MustCompile(`(?m)^(` + keyOf(key).String() + `) +abandoned +20\S+ +20\S+ +replayWebhookDelivery +(req_\w+)$`).FindStringSubmatch(listed)
		require.NotNil(t, match, listed)
		return match[1:]
	}
	record, requestID := row("happened")[0], row("happened")[1]
	require.Contains(t, o.run("show", "KEY=happened"), "request id: "+requestID)

	effect := delivery(t, client)
	require.Equal(t, 2, effect.Attempts)
	answer, err := json.Marshal(effect)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(o.dir, "answer.json"), answer, 0o600))
	o.run("resolve", "RECORD="+record)
	body, call, err := send("happened")
	require.NoError(t, err)
	require.Equal(t, string(answer), body)
	require.True(t, call.Replayed)

	o.run("release", "RECORD="+row("did not")[0])
	_, call, err = send("did not")
	require.NoError(t, err)
	require.False(t, call.Replayed)

	o.run("erase", "KEY=happened")
	_, _, err = send("happened")
	require.ErrorIs(t, err, retry.ErrOutcomeUnknown)
	require.Contains(t, survivor.get(t, "/metrics"), `"unreplayable"`)
	require.Equal(t, 3, delivery(t, client).Attempts, "the first, and one for each key")
	require.Empty(t, o.commands)
}

// This too waits out the real lease.
func TestServerKilledInItsHandlers(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	doomed, survivor := s.launch(t), s.launch(t).client(t, 0)
	id := newDelivery(t, survivor)
	conversion := gen.NewConversion{AffiliateId: "aff_1", AmountCents: 4900, Currency: "USD"}
	send := func(c *gen.ClientWithResponses) (conversionErr, withdrawalErr, replayErr error) {
		var wg sync.WaitGroup
		wg.Go(func() { _, conversionErr = c.CreateConversionWithResponse(t.Context(), conversion, retry.Key("a")) })
		wg.Go(func() { _, withdrawalErr = c.CreateWithdrawalWithResponse(t.Context(), withdrawal, retry.Key("b")) })
		wg.Go(func() { _, replayErr = c.ReplayWebhookDeliveryWithResponse(t.Context(), id, retry.Key("c")) })
		wg.Wait()
		return conversionErr, withdrawalErr, replayErr
	}

	unlock := s.lockLedger(t)
	var wg sync.WaitGroup
	wg.Go(func() { _, _, _ = send(doomed.client(t, 1)) })
	s.await(t, 3, store.Running)
	require.NoError(t, doomed.Process.Kill())
	wg.Wait()
	unlock()

	conversionErr, withdrawalErr, replayErr := send(survivor)
	require.NoError(t, conversionErr, "repass reruns")
	require.NoError(t, withdrawalErr, "so does aeses, where the operation says so")
	require.ErrorIs(t, replayErr, retry.ErrOutcomeUnknown, "and elsewhere it does not")

	conversions, err := survivor.ListConversionsWithResponse(t.Context(), nil)
	require.NoError(t, err)
	assert.Len(t, conversions.JSON200.Data, 1)
	assert.Equal(t, 1_000_000-withdrawal.Amount, balance(t, survivor))
	assert.Equal(t, 1, delivery(t, survivor).Attempts)
}
