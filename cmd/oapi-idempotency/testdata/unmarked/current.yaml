package: api
output: api.gen.go
generate: {models: true, client: true, echo-server: true, strict-server: true, embedded-spec: true}
compatibility: {always-prefix-enum-values: true}
output-options:
  name-normalizer: ToCamelCaseWithInitialisms
  client-type-name: Pets
  overlay: {path: overlay.yaml}
