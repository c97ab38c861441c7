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

func main() { log.Fatal(serve(os.Args[1])) }

func serve(redisAddr string) error {
	records, err := redisstore.New(context.Background(), redis.NewClient(&redis.Options{Addr: redisAddr}), redisstore.Config{})
	if err != nil {
		return err
	}
	p, err := plugin.New(plugin.Config{Store: records, Scope: plugin.SingleTenant})
	if err != nil {
		return err
	}
	e := echo.New()
	if err := api.RegisterIdempotentHandlers(e, &shop{}, p, plugin.Routes{}); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Printf("http://%s\n", listener.Addr())
	return http.Serve(listener, e)
}
