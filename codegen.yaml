# oapi-codegen's configuration, plus the idempotency block.
package: gen
output: gen/api.gen.go
generate:
  models: true
  echo-server: true
  strict-server: true
  client: true
  embedded-spec: true
idempotency:
  spec-output: gen/openapi.yaml
