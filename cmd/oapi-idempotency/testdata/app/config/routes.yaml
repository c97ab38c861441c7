package: routes
output: routes/api.gen.go
generate: {models: true, client: true, echo-server: true, embedded-spec: true}
import-mapping: {common.yaml: app/common}
output-options:
  name-normalizer: ToCamelCaseWithInitialisms
  client-type-name: Caller
  exclude-tags: [internal]
  exclude-operation-ids: [dropped-by-id]
idempotency: {spec-output: published/routes.yaml}
