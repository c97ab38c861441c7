package retry_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/oapi-idempotency/oapi-idempotency/gen"
	"github.com/oapi-idempotency/oapi-idempotency/handlers"
	"github.com/oapi-idempotency/oapi-idempotency/plugin"
	"github.com/oapi-idempotency/oapi-idempotency/retry"
	"github.com/oapi-idempotency/oapi-idempotency/store/memstore"
)

// The first answer is lost on its way. The client tries again with the same key,
// and gets that answer as a replay.
func Example() {
	ctx := context.Background()
	url, stop := referenceAPI(ctx, 1)
	defer stop()

	client, err := gen.NewIdempotentClient(url, retry.Config{},
		gen.WithHTTPClient(&http.Client{Timeout: 10 * time.Second}),
		gen.WithRequestEditorFn(authenticate))
	if err != nil {
		log.Panic(err)
	}

	var call retry.Call
	resp, err := client.CreateChargeWithResponse(ctx, gen.NewCharge{Amount: 1999, Currency: "USD"}, retry.Observe(&call))
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(resp.Status(), "after", call.Tries, "tries; replayed:", call.Replayed)
	// Output: 201 Created after 2 tries; replayed: true
}

// A key made from the program's own data is the same after a restart, or when a
// queue delivers a job twice.
func ExampleKey() {
	ctx := context.Background()
	url, stop := referenceAPI(ctx, 0)
	defer stop()
	client, err := gen.NewIdempotentClient(url, retry.Config{}, gen.WithRequestEditorFn(authenticate))
	if err != nil {
		log.Panic(err)
	}

	orderID, charge := "1042", gen.NewCharge{Amount: 1999, Currency: "USD"}
	ids := map[string]bool{}
	for range 3 {
		resp, err := client.CreateChargeWithResponse(ctx, charge, retry.Key("charge:"+orderID))
		if err != nil {
			log.Panic(err)
		}
		ids[resp.JSON201.Id] = true
	}
	fmt.Println("charges:", len(ids))
	// Output: charges: 1
}

// Every answer is lost, so the client cannot know that the charge was made.
func ExampleErrOutcomeUnknown() {
	ctx := context.Background()
	url, stop := referenceAPI(ctx, 3)
	defer stop()
	client, err := gen.NewIdempotentClient(url, retry.Config{MaxTries: 3}, gen.WithRequestEditorFn(authenticate))
	if err != nil {
		log.Panic(err)
	}
	charge := gen.NewCharge{Amount: 1999, Currency: "USD"}

	var call retry.Call
	resp, err := client.CreateChargeWithResponse(ctx, charge, retry.Observe(&call))
	if errors.Is(err, retry.ErrOutcomeUnknown) {
		// A new key could charge twice. Ask again with the same one, now or later.
		resp, err = client.CreateChargeWithResponse(ctx, charge, retry.Key(call.Key), retry.Observe(&call))
	}
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(resp.Status(), "replayed:", call.Replayed)
	// Output: 201 Created replayed: true
}

func authenticate(_ context.Context, req *http.Request) error {
	req.Header.Set("X-Api-Key", "sk_test_account1")
	return nil
}

// referenceAPI serves the reference API, and loses its first few answers.
func referenceAPI(ctx context.Context, answersToLose int) (url string, stop func()) {
	dir := must(os.MkdirTemp("", "ledger"))
	api := must(handlers.Open(ctx, filepath.Join(dir, "ledger.db")))
	p := must(plugin.New(plugin.Config{Store: memstore.New(), Scope: handlers.Scope}))
	e := echo.New()
	if err := api.Register(e, p); err != nil {
		log.Panic(err)
	}
	losses := make(chan struct{}, answersToLose)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case losses <- struct{}{}:
			e.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		default:
			e.ServeHTTP(w, r)
		}
	}))
	return server.URL, func() {
		server.Close()
		if err := errors.Join(p.Shutdown(ctx), api.Close(), os.RemoveAll(dir)); err != nil {
			log.Panic(err)
		}
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return v
}
