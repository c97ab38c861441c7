package main

import (
	"context"
	"errors"
	"net/http"

	"github.com/labstack/echo/v4"
	"github.com/redis/go-redis/v9"
)

// newFloor returns middleware that does nothing but claim a key and save a body:
// no hashes, leases, owners, timeouts or headers.
func newFloor(rdb *redis.Client) echo.MiddlewareFunc {
	queue := make(sharedPipeline, 1024)
	go queue.run(rdb)
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			key := c.Request().Header.Get("Idempotency-Key")
			stored, err := queue.do("set", key, "", "nx", "get", "px", ttl.Milliseconds())
			if err == nil {
				return c.JSONBlob(http.StatusCreated, stored)
			} else if !errors.Is(err, redis.Nil) {
				return err
			}
			held := &heldBody{ResponseWriter: c.Response().Writer}
			c.Response().Writer = held
			if err := next(c); err != nil {
				return err
			}
			if _, err = queue.do("set", key, held.body, "px", ttl.Milliseconds()); err == nil {
				_, err = held.ResponseWriter.Write(held.body)
			}
			return err
		}
	}
}

type heldBody struct {
	http.ResponseWriter
	body []byte
}

func (h *heldBody) Write(p []byte) (int, error) {
	h.body = append(h.body, p...)
	return len(p), nil
}

// A sharedPipeline sends together all the commands that are waiting.
type sharedPipeline chan queued

type queued struct {
	cmd  *redis.StringCmd
	done chan struct{}
}

func (p sharedPipeline) do(args ...any) ([]byte, error) {
	q := queued{redis.NewStringCmd(context.Background(), args...), make(chan struct{})}
	p <- q
	<-q.done
	return q.cmd.Bytes()
}

func (p sharedPipeline) run(rdb *redis.Client) {
	var batch []queued
	for first := range p {
		for batch = append(batch[:0], first); len(p) > 0; {
			batch = append(batch, <-p)
		}
		pipe := rdb.Pipeline()
		for _, q := range batch {
			_ = pipe.Process(context.Background(), q.cmd)
		}
		_, _ = pipe.Exec(context.Background()) // each command has its own error
		for _, q := range batch {
			close(q.done)
		}
	}
}
