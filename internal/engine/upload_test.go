package engine

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// A pipeWriter is the way to a client whose connection is a pipe.
type pipeWriter struct {
	Discard
	conn net.Conn
}

func (w pipeWriter) SetReadDeadline(t time.Time) error { return w.conn.SetReadDeadline(t) }

func TestAnUploadIsCutOffIfItStallsOrTrickles(t *testing.T) {
	for name, c := range map[string]struct {
		bytes int // in every ten seconds
		want  error
	}{"stalled": {0, os.ErrDeadlineExceeded}, "trickling": {100, os.ErrDeadlineExceeded}, "slow": {4 << 10, nil}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server, client := net.Pipe()
				sent := make(chan struct{})
				go func() {
					defer close(sent)
					defer client.Close()
					_, err := client.Write(make([]byte, 1<<20))
					for i := 0; i < 60 && err == nil; i++ {
						if time.Sleep(10 * time.Second); c.bytes > 0 {
							_, err = client.Write(make([]byte, c.bytes))
						}
					}
				}()
				memory := &budget{limit: 10 << 20, backlog: func() int64 { return 0 }, arriving: map[string]int64{}}
				wrapped := struct{ http.ResponseWriter }{pipeWriter{conn: server}} // as by middleware that has no Unwrap
				began := time.Now()
				mine := &share{of: memory}
				_, err := mine.upload(wrapped, &http.Request{Body: server, ContentLength: -1}, []string{"ann"}, 10<<20)
				mine.giveBack()
				require.ErrorIs(t, err, c.want)
				require.Equal(t, c.want == nil, time.Since(began) > 2*time.Minute)
				require.Empty(t, memory.arriving)
				require.NoError(t, server.Close())
				<-sent
			})
		})
	}
}

func TestAShortUploadOfUnknownOrLargeLengthHoldsLittle(t *testing.T) {
	for _, declared := range []int64{-1, 10 << 20} {
		mine := &share{of: &budget{limit: 10 << 20, backlog: func() int64 { return 0 }}}
		body := io.NopCloser(bytes.NewReader(make([]byte, 5<<10)))
		data, err := mine.upload(pipeWriter{}, &http.Request{Body: body, ContentLength: declared}, nil, 10<<20)
		require.NoError(t, err)
		require.Less(t, cap(data), 2*len(data), "the budget counts only what has arrived")
	}
}
