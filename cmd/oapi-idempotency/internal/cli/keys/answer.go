package keys

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/oapi-idempotency/oapi-idempotency/store/keys"
)

const (
	maxBodyBytes  = 16 << 20
	byteOrderMark = "\uFEFF"
)

// answerFlags give the answer that resolve stores.
type answerFlags struct {
	status   int
	header   http.Header
	bodyFile string

	resultFile, final string
}

func (f *answerFlags) check() error {
	switch ofFunction := f.resultFile != "" || f.final != ""; {
	case f.status == 0 && !ofFunction:
		return errors.New("-status is missing, or for a function -result or -final")
	case ofFunction && (f.status != 0 || f.bodyFile != "" || len(f.header) > 0):
		return errors.New("-result and -final go with none of -status, -body and -H")
	}
	return nil
}

func (f *answerFlags) addHeader(line string) error {
	name, value, ok := strings.Cut(line, ":")
	if !ok {
		return errors.New("write it as 'NAME: VALUE'")
	}
	f.header.Add(name, strings.TrimSpace(value))
	return nil
}

// resolve stores the answer or the result.
func (f *answerFlags) resolve(ctx context.Context, manager *keys.Manager, seen keys.Info, opts keys.Options) (_ keys.Change, err error) {
	var body []byte
	if file := cmp.Or(f.bodyFile, f.resultFile); file != "" {
		if body, err = readBody(file); err != nil {
			return keys.Change{}, fmt.Errorf("reading the answer: %w", err)
		}
		if f.header.Get("Content-Type") == "" {
			f.header.Set("Content-Type", "application/json")
		}
		if strings.Contains(f.header.Get("Content-Type"), "json") {
			body = bytes.TrimPrefix(body, []byte(byteOrderMark)) // editors add one, and JSON forbids it
		}
	}
	if f.status == 0 {
		return manager.ResolveFunction(ctx, seen, keys.Result{Value: body, Final: f.final}, opts)
	}
	return manager.Resolve(ctx, seen, keys.Answer{Status: f.status, Header: f.header, Body: body}, opts)
}

func readBody(name string) (body []byte, err error) {
	file := os.Stdin
	if name != "-" {
		if file, err = os.Open(name); err != nil {
			return nil, err
		}
		defer file.Close()
	}
	switch body, err = io.ReadAll(io.LimitReader(file, maxBodyBytes+1)); {
	case err != nil:
		return nil, err
	case len(body) == 0:
		return nil, errors.New("it is empty")
	case len(body) > maxBodyBytes:
		return nil, fmt.Errorf("it is larger than %d MiB", maxBodyBytes>>20)
	}
	return body, nil
}
