package main

import (
	"bufio"
	"fmt"
	"log"
	"net"
	"os"
	"runtime"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

// With these set, this program is one contender's server.
const contenderVariable, redisVariable = "BENCH_CONTENDER", "BENCH_REDIS"

// serveIfAsked does not return in a server. That prints its address, then its
// counters for each line of input, and ends with its input.
func serveIfAsked() {
	c, asked := os.LookupEnv(contenderVariable)
	if !asked {
		return
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(l.Addr())
	go func() {
		log.Fatal(contender(c).serve(l, redis.NewClient(&redis.Options{Addr: os.Getenv(redisVariable)})))
	}()
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		fmt.Println(runs.Load(), memory.Mallocs)
	}
	os.Exit(0)
}

var runs atomic.Int64

type order struct {
	Currency  string `json:"currency"`
	Amount    int64  `json:"amount"`
	Reference string `json:"reference"`
}

type charge struct {
	ID int64 `json:"id"`
	order
}

// charge is the handler's work. Its ids are all of one length, and all differ.
func (o order) charge() charge {
	return charge{ID: 1e12 + runs.Add(1), order: o}
}
