// Package shop is the generated client and server on which package retry is tested.
package shop

//go:generate go run ../../../cmd/oapi-idempotency -config codegen.yaml openapi.yaml
