//go:build slow

package redisstore_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/oapi-idempotency/oapi-idempotency/internal/testkit/daemon"
	"github.com/oapi-idempotency/oapi-idempotency/internal/testkit/redistest"
	"github.com/oapi-idempotency/oapi-idempotency/store/redisstore"
	"github.com/oapi-idempotency/oapi-idempotency/store/storetest"
)

func TestValkey(t *testing.T) {
	t.Parallel()
	storetest.Run(t, open(t, redistest.StartProgram(t, "valkey-server").Client(t), redisstore.Config{}))
}

func TestTLS(t *testing.T) {
	donor := httptest.NewTLSServer(nil) // of a certificate for 127.0.0.1
	donor.Close()
	private, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), "tls.pem")
	require.NoError(t, os.WriteFile(file, append(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...), 0o600))
	port, err := daemon.FreePort()
	require.NoError(t, err)
	redistest.StartReal(t, "--tls-port", strconv.Itoa(port), "--tls-cert-file", file, "--tls-key-file", file, "--tls-auth-clients", "no")

	roots := x509.NewCertPool()
	roots.AddCert(donor.Certificate())
	client := redis.NewClient(&redis.Options{Addr: "127.0.0.1:" + strconv.Itoa(port), TLSConfig: &tls.Config{RootCAs: roots}})
	storetest.Run(t, open(t, closing(t, client), redisstore.Config{}))
}

func TestAMasterThatTakesNoWritesStillReplays(t *testing.T) {
	for refusal, cause := range map[string]func(t *testing.T, master *redis.Client){
		"NOREPLICAS": func(t *testing.T, master *redis.Client) {
			require.NoError(t, master.ConfigSet(t.Context(), "min-replicas-to-write", "1").Err())
		},
		"maxmemory": func(t *testing.T, master *redis.Client) {
			require.NoError(t, master.ConfigSet(t.Context(), "maxmemory", "1").Err())
		},
		"MISCONF": func(t *testing.T, master *redis.Client) {
			dir := master.ConfigGet(t.Context(), "dir").Val()["dir"]
			require.NoError(t, os.Mkdir(filepath.Join(dir, "dump.rdb"), 0o700)) // which no snapshot can replace
			require.NoError(t, master.ConfigSet(t.Context(), "save", "3600 1").Err())
			require.NoError(t, master.BgSave(t.Context()).Err())
			eventually(t, "the snapshot fails", func() bool { return master.Del(t.Context(), "any").Err() != nil })
		},
	} {
		t.Run(refusal, func(t *testing.T) {
			master := redistest.StartReal(t).Client(t)
			s, running := open(t, master, patient), newAttempt()
			done := finish(t, s)
			_, err := s.Claim(t.Context(), running)
			require.NoError(t, err)
			cause(t, master)

			for _, s := range []*redisstore.Store{s, open(t, master, patient)} {
				require.True(t, replayed(t, s, done))
				duplicate := running
				duplicate.Owner++
				held, err := s.Claim(t.Context(), duplicate)
				require.NoError(t, err)
				require.Equal(t, running.Owner, held.Owner)
				_, err = s.Claim(t.Context(), newAttempt())
				require.ErrorContains(t, err, refusal)
			}
		})
	}
}

func TestCluster(t *testing.T) {
	t.Parallel()
	masters, replicas := redistest.StartCluster(t)
	allow(t, documentedUser(t, "idempotency"), append(replicas, masters...)...)
	connect := func(cfg redisstore.Config) *redisstore.Store {
		options := &redis.ClusterOptions{Addrs: []string{masters[1].Addr, masters[2].Addr}, Username: "idempotency", Password: password}
		return open(t, closing(t, redis.NewClusterClient(options)), cfg)
	}
	plain, waiting := connect(redisstore.Config{WaitReplicas: -1}), connect(redisstore.Config{})
	t.Run("suite", func(t *testing.T) { storetest.Run(t, plain) })
	t.Run("suite with WAIT", func(t *testing.T) { storetest.Run(t, waiting) })

	t.Run("a slot on the move", func(t *testing.T) {
		from, to := masters[1].Client(t), masters[2].Client(t)
		a := newAttempt()
		for from.Exists(t.Context(), "idem:"+a.Key.String()).Err() != nil { // which another master has
			a = newAttempt()
		}
		slot := from.ClusterKeySlot(t.Context(), "idem:"+a.Key.String()).Val()
		require.NoError(t, to.Do(t.Context(), "cluster", "setslot", slot, "importing", from.ClusterMyID(t.Context()).Val()).Err())
		require.NoError(t, from.Do(t.Context(), "cluster", "setslot", slot, "migrating", to.ClusterMyID(t.Context()).Val()).Err())
		_, err := waiting.Claim(t.Context(), a)
		require.Error(t, err, "WAIT cannot follow a redirection")
		held, err := plain.Claim(t.Context(), a)
		require.NoError(t, err)
		require.Equal(t, a.Owner, held.Owner)
		require.NoError(t, plain.Save(t.Context(), a, a.Key[:]))
		require.True(t, replayed(t, plain, a))
		for _, node := range []*redis.Client{from, to} {
			require.NoError(t, node.Do(t.Context(), "cluster", "setslot", slot, "stable").Err())
		}
	})
}
