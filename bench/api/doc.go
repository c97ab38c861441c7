// Package api is the generated routes that the benchmark serves.
package api

//go:generate go run -C ../.. ./cmd/oapi-idempotency -package api -generate types,server -o bench/api/api.gen.go bench/api/openapi.yaml
