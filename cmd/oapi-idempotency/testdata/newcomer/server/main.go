// Command server serves the shop on a free port, whose URL it prints.
package main

import (
	"context"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"sync/atomic"

	"github.com/labstack/echo/v4"
	"github.com/oapi-idempotency/oapi-idempotency/plugin"
	"github.com/oapi-idempotency/oapi-idempotency/store/redisstore"
	"github.com/redis/go-redis/v9"

	"newcomer/api"
)

type shop struct{ orders atomic.Int64 }

func (s *shop) CreateOrder(c echo.Context) error {
	return c.String(http.StatusCreated, fmt.Sprint("order ", s.orders.Add(1)))
}

// accountOf stands in for authentication.
func accountOf(echo.Context) string { return "acme" }

func main() {
	log.Fatal(serve(context.Background(), redis.NewClient(&redis.Options{Addr: os.Args[1]})))
}

// serve has the README's lines.
func serve(ctx context.Context, rdb *redis.Client) error {
	e, server := echo.New(), &shop{}

	records, err := redisstore.New(ctx, rdb, redisstore.Config{}) // rdb is your go-redis client
	if err != nil {
		return err
	}
	p, err := plugin.New(plugin.Config{
		Store: records,
		// Whose key is it? Callers never see each other's answers.
		Scope: func(c echo.Context) ([]string, error) { return []string{accountOf(c)}, nil },
	})
	if err != nil {
		return err
	}
	defer p.Shutdown(context.Background())

	if err := api.RegisterIdempotentHandlers(e, server, p, plugin.Routes{}); err != nil {
		return err
	}

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Printf("http://%s\n", listener.Addr())
	return http.Serve(listener, e)
}
