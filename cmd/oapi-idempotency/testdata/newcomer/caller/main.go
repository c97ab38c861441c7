// Command caller makes an order with a key, and prints the answer.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/oapi-idempotency/oapi-idempotency/retry"
)

func main() {
	client, err := NewIdempotentClient(os.Args[1], retry.Config{})
	if err != nil {
		log.Fatal(err)
	}
	resp, err := client.CreateOrderWithResponse(context.Background(), retry.Key(os.Args[2]))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d %s, replay=%s", resp.StatusCode(), resp.Body, resp.HTTPResponse.Header.Get("Idempotent-Replay"))
}
