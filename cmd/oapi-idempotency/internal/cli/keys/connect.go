package keys

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"
	_ "modernc.org/sqlite" // the driver

	"github.com/oapi-idempotency/oapi-idempotency/once/pgxonce"
	"github.com/oapi-idempotency/oapi-idempotency/once/sqlonce"
	"github.com/oapi-idempotency/oapi-idempotency/store"
	"github.com/oapi-idempotency/oapi-idempotency/store/pgstore"
	"github.com/oapi-idempotency/oapi-idempotency/store/redisstore"
)

// timeout bounds a call to the store. A person can wait longer than a request.
const timeout = 5 * time.Second

// A location says where the records are: in PostgreSQL if it has that URL, and
// else in Redis.
type location struct {
	redis, prefix   string
	postgres, table string
}

// check takes the names of the flags that were given.
func (l location) check(given []string) error {
	onPostgres := slices.Contains(given, "postgres")
	switch {
	case onPostgres && l.postgres == "":
		return errors.New("-postgres is empty")
	case onPostgres && (slices.Contains(given, "redis") || slices.Contains(given, "prefix")):
		return errors.New("-postgres goes with neither -redis nor -prefix")
	case onPostgres:
		return nil
	case l.table != "":
		return errors.New("-table goes with -postgres")
	case l.redis == "":
		return errors.New("-redis is missing, and so is -postgres")
	case l.prefix == "":
		return errors.New("-prefix is empty, which a store's never is")
	}
	return nil
}

// describe says how to find a key's record by hand.
func (l location) describe(key store.Key) string {
	if l.postgres != "" {
		return fmt.Sprintf(`the row of %s WHERE key = '\x%x'`, cmp.Or(l.table, pgstore.DefaultTable), key[:])
	}
	return l.prefix + key.String() + " from Redis"
}

// stepsFlags say where the steps are.
type stepsFlags struct {
	where, table string
}

func (f *stepsFlags) register(flags *flag.FlagSet) {
	flags.StringVar(&f.where, "steps", os.Getenv("IDEMPOTENCY_STEPS"), "")
	flags.StringVar(&f.table, "steps-table", "", "")
}

// connections are what a command has opened. None of their errors repeats an address,
// as that may hold a password.
type connections struct{ closers []func() }

func (c *connections) keep(closer func()) { c.closers = append(c.closers, closer) }

func (c *connections) close() {
	for _, closer := range slices.Backward(c.closers) {
		closer()
	}
}

func (c *connections) records(ctx context.Context, l location) (store.Store, error) {
	if l.postgres == "" {
		client, err := dial(ctx, l.redis)
		if err != nil {
			return nil, fmt.Errorf("-redis: %w", err)
		}
		c.keep(func() { _ = client.Close() })
		return redisstore.New(ctx, client, redisstore.Config{
			Prefix: l.prefix, Timeout: timeout, AllowEviction: true, AllowLoss: true, WaitReplicas: -1, Logger: slog.New(slog.DiscardHandler),
		})
	}
	pool, err := c.pool(ctx, l.postgres)
	if err != nil {
		return nil, fmt.Errorf("-postgres: %w", err)
	}
	records, err := pgstore.New(ctx, pool, pgstore.Config{Table: l.table, RequireTable: true, Timeout: timeout, SweepInterval: -1})
	if err == nil {
		c.keep(records.Close)
	}
	return records, err
}

func (c *connections) steps(ctx context.Context, f stepsFlags) (store.JournalAdmin, error) {
	scheme, source, _ := strings.Cut(f.where, ":")
	switch scheme {
	case "postgres", "postgresql":
		steps, _, err := c.postgresSteps(ctx, f)
		return steps, err
	case "mysql":
		if _, err := mysql.ParseDSN(source); err != nil || strings.HasPrefix(source, "//") {
			return nil, errors.New("not a DSN like mysql:user:password@tcp(host:3306)/database")
		}
	case "sqlite":
		source = "file:" + url.PathEscape(source) + "?mode=rw&_pragma=busy_timeout(10000)"
	default:
		return nil, errors.New("say postgres://…, mysql:DSN or sqlite:FILE")
	}
	db, err := sql.Open(scheme, source) // the scheme is the name of both the driver and the dialect
	if err != nil {
		return nil, err
	}
	c.keep(func() { _ = db.Close() })
	return sqlonce.New(ctx, db, sqlonce.Config{Dialect: sqlonce.Dialect(scheme), Table: f.table, RequireTable: true, SweepInterval: -1})
}

func (c *connections) postgresSteps(ctx context.Context, f stepsFlags) (*pgxonce.Steps, *pgxpool.Pool, error) {
	pool, err := c.pool(ctx, f.where)
	if err != nil {
		return nil, nil, err
	}
	steps, err := pgxonce.New(ctx, pool, pgxonce.Config{Table: f.table, RequireTable: true, SweepInterval: -1})
	return steps, pool, err
}

// pool returns one that also works through PgBouncer.
func (c *connections) pool(ctx context.Context, address string) (*pgxpool.Pool, error) {
	cfg, err := pgxpool.ParseConfig(address)
	if err != nil {
		return nil, errors.New("not a URL like postgres://user@host:5432/database")
	}
	cfg.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	pool, err := pgxpool.NewWithConfig(ctx, cfg)
	if err == nil {
		c.keep(pool.Close)
	}
	return pool, err
}

// dial returns the client that suits the deployment at address.
func dial(ctx context.Context, address string) (redis.UniversalClient, error) {
	parsed, err := url.Parse(address)
	if err != nil || !strings.Contains(address, "://") {
		return nil, errors.New("not a URL like redis://host:6379") // err would show the password
	}
	if parsed.Query().Has("master_name") {
		options, err := redis.ParseFailoverURL(address)
		if err != nil {
			return nil, err
		}
		return redis.NewFailoverClient(options), nil
	}
	options, err := redis.ParseURL(address)
	if err != nil {
		return nil, err
	}
	single := redis.NewClient(options)
	if single.InfoMap(ctx, "cluster").Item("Cluster", "cluster_enabled") != "1" {
		return single, nil
	}
	_ = single.Close()
	return redis.NewClusterClient(&redis.ClusterOptions{
		Addrs: []string{options.Addr}, Username: options.Username, Password: options.Password, TLSConfig: options.TLSConfig,
	}), nil
}
