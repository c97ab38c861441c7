package: strict
output: strict/api.gen.go
generate: {models: true, client: true, echo-server: true, strict-server: true, embedded-spec: true}
