package main

import (
	"context"
	"net"
	"net/http"
	"time"

	"github.com/gofiber/fiber/v3"
	"github.com/gofiber/fiber/v3/middleware/idempotency"
	fiberredis "github.com/gofiber/storage/redis/v3"
	"github.com/labstack/echo/v4"
	"github.com/redis/go-redis/v9"

	"github.com/oapi-idempotency/oapi-idempotency/bench/api"
	"github.com/oapi-idempotency/oapi-idempotency/plugin"
	"github.com/oapi-idempotency/oapi-idempotency/store/redisstore"
)

// A contender is a way to serve the handler.
type contender string

const (
	bare     contender = "bare Echo"
	ours     contender = "oapi-idempotency"
	peer     contender = "Fiber"
	floor    contender = "the floor"
	oursFull contender = "oapi-idempotency, full Redis"
)

const ttl = 24 * time.Hour

func (c contender) serve(l net.Listener, rdb *redis.Client) error {
	e := echo.New()
	switch c {
	case peer:
		return serveFiber(l, rdb)
	case floor:
		e.Use(newFloor(rdb))
		fallthrough
	case bare:
		api.RegisterUnprotectedHandlers(e, echoHandlers{})
	default:
		if err := protect(e, rdb); err != nil {
			return err
		}
	}
	return http.Serve(l, e)
}

func protect(e *echo.Echo, rdb *redis.Client) error {
	records, err := redisstore.New(context.Background(), rdb, redisstore.Config{})
	if err != nil {
		return err
	}
	p, err := plugin.New(plugin.Config{Store: records, Scope: plugin.SingleTenant})
	if err != nil {
		return err
	}
	return api.RegisterIdempotentHandlers(e, echoHandlers{}, p, plugin.Routes{})
}

type echoHandlers struct{}

func (echoHandlers) CreateCharge(c echo.Context) error {
	var o order
	if err := c.Bind(&o); err != nil {
		return err
	}
	return c.JSON(http.StatusCreated, o.charge())
}

func (h echoHandlers) CreateRawCharge(c echo.Context) error { return h.CreateCharge(c) }

func serveFiber(l net.Listener, rdb *redis.Client) error {
	app := fiber.New()
	app.Use(idempotency.New(idempotency.Config{Storage: fiberredis.NewFromConnection(rdb), KeyHeader: "Idempotency-Key", Lifetime: ttl}))
	app.Post("/charges", func(c fiber.Ctx) error {
		var o order
		if err := c.Bind().JSON(&o); err != nil {
			return err
		}
		return c.Status(http.StatusCreated).JSON(o.charge())
	})
	return app.Listener(l, fiber.ListenConfig{DisableStartupMessage: true})
}
