package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"
)

const greeting = `Listening on http://%[1]s

Run this twice. The second answer is a replay, and nothing more is charged:

curl -i http://%[1]s/v1/charges -H 'x-api-key: sk_test_account1' -H 'Idempotency-Key: order-1' -H 'Content-Type: application/json' -d '{"amount":1999,"currency":"USD"}'

`

// serve answers requests until ctx ends, and then lets those under way finish.
func serve(ctx context.Context, addr string, handler http.Handler) error {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return fmt.Errorf("%w; choose another address with -addr", err)
	}
	fmt.Printf(greeting, listener.Addr())

	server := &http.Server{Handler: handler, ReadTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	fmt.Println("Shutting down.")
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 15*time.Second)
	defer cancel()
	if err := server.Shutdown(grace); err != nil {
		return fmt.Errorf("waiting for requests to finish: %w", err)
	}
	return nil
}
