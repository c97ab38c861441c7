//go:build slow

package once_test

import (
	"bufio"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/oapi-idempotency/oapi-idempotency/once/sqlonce"
	"github.com/oapi-idempotency/oapi-idempotency/plugin/httpplugin"
	"github.com/oapi-idempotency/oapi-idempotency/policy"
	"github.com/oapi-idempotency/oapi-idempotency/store"
	"github.com/oapi-idempotency/oapi-idempotency/store/pgstore"
	"github.com/oapi-idempotency/oapi-idempotency/store/redisstore"
)

// shopVariable holds a shopConfig when the test's program is to be a server.
const shopVariable = "ONCE_TEST_SHOP"

type shopConfig struct {
	Dialect  sqlonce.Dialect
	Database string // the source for steps
	Records  string // the URL for pgstore, unless there is a Redis
	Redis    string
	Joins    bool // it uses once.In
	Keeps5xx bool
}

const (
	shopLease    = 600 * time.Millisecond
	shopPatience = 300 * time.Millisecond
)

// A point is a place in the handler. If a request's header Pause names it, the
// server prints it there, and waits for a line of input.
type point string

const (
	beforeStep point = "before"
	insideStep point = "inside" // it has decided to pay, and has written nothing
	afterStep  point = "after"
)

// A shop is a server that takes payments from a wallet.
type shop struct {
	shopConfig
	bank   bank
	resume chan struct{}
}

// serveIfAsked does not return in a server, which lives until its input closes.
func serveIfAsked() {
	text, asked := os.LookupEnv(shopVariable)
	if !asked {
		return
	}
	s := shop{resume: make(chan struct{}, 1)}
	go func() {
		for input := bufio.NewScanner(os.Stdin); input.Scan(); {
			s.resume <- struct{}{}
		}
		os.Exit(0)
	}()
	if err := json.Unmarshal([]byte(text), &s.shopConfig); err != nil {
		log.Fatal(err)
	}
	slog.SetDefault(slog.New(slog.DiscardHandler))
	fmt.Fprintln(os.Stderr, s.serve(context.Background()))
	os.Exit(1)
}

func (s *shop) serve(ctx context.Context) (err error) {
	b := &s.bank
	if b.dialect = s.Dialect; b.dialect == sqlonce.MySQL {
		db, err := sql.Open("mysql", s.Database)
		if b.pool = (sqlPool{DB: db}); err != nil {
			return err
		}
	} else {
		p, err := pgxpool.New(ctx, s.Database)
		if b.pool, b.level = (pgxPool{pgxQuerier{p}, p}), sql.LevelReadCommitted; err != nil {
			return err
		}
	}
	if b.steps, err = b.newSteps(ctx, b.config(sqlonce.Config{Patience: shopPatience})); err != nil {
		return err
	}
	records, err := s.openStore(ctx)
	if err != nil {
		return err
	}
	p, err := httpplugin.New(httpplugin.Config{Store: records, Steps: b.face(), Scope: httpplugin.SingleTenant})
	if err != nil {
		return err
	}
	rules := policy.Default.Policy()
	rules.Lease, rules.Rerun = shopLease, true
	if s.Keeps5xx {
		rules.Release, rules.InDoubt = nil, nil
	}
	mux := http.NewServeMux()
	err = p.Register(func(_, path string, h http.Handler) { mux.Handle(path, h) }, httpplugin.Routes{},
		[]policy.Operation{{Method: http.MethodPost, Route: "/payments", Policy: rules}},
		[]httpplugin.Endpoint{{Method: http.MethodPost, Path: "/payments", Handler: s.handle}})
	if err != nil {
		return err
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Println(l.Addr())
	return http.Serve(l, mux)
}

func (s *shop) openStore(ctx context.Context) (store.Store, error) {
	const timeout = 20 * time.Second
	if s.Redis != "" {
		return redisstore.New(ctx, redis.NewClient(&redis.Options{Addr: s.Redis}), redisstore.Config{Timeout: timeout})
	}
	pool, err := pgxpool.New(ctx, s.Records)
	if err != nil {
		return nil, err
	}
	return pgstore.New(ctx, pool, pgstore.Config{Timeout: timeout})
}

// handle ignores the end of its context, as the worst of real handlers do.
func (s *shop) handle(w http.ResponseWriter, r *http.Request) {
	ctx := context.WithoutCancel(r.Context())
	s.pause(r, beforeStep)
	step := byDo
	if s.Joins {
		step = byIn
	}
	var body struct{ Amount int }
	_ = json.NewDecoder(r.Body).Decode(&body)
	id, err := step(&s.bank, ctx, "pay", func(ctx context.Context, q querier) (int, error) { return s.pay(ctx, q, r, body.Amount) })
	s.pause(r, afterStep)
	switch {
	case errors.Is(err, errDeclined):
		w.WriteHeader(http.StatusPaymentRequired)
	case err != nil:
		http.Error(w, fmt.Sprint(err), http.StatusInternalServerError)
	default:
		w.WriteHeader(http.StatusCreated)
		fmt.Fprint(w, id)
	}
}

func (s *shop) pay(ctx context.Context, q querier, r *http.Request, amount int) (int, error) {
	switch able, err := q.number(ctx, fmt.Sprintf(`SELECT count(*) FROM wallet WHERE balance >= %d AND NOT EXISTS (SELECT 1 FROM frozen)`, amount)); {
	case err != nil:
		return 0, err
	case able == 0:
		return 0, errDeclined
	}
	s.pause(r, insideStep)
	if err := q.exec(ctx, fmt.Sprint(`UPDATE wallet SET balance = balance - `, amount)); err != nil {
		return 0, err
	}
	return q.number(ctx, `INSERT INTO payments (id) VALUES (DEFAULT) RETURNING id`)
}

func (s *shop) pause(r *http.Request, at point) {
	if r.Header.Get("Pause") == string(at) {
		fmt.Println(at)
		<-s.resume
	}
}
