package: plain
output: plain/api.gen.go
generate: {models: true, client: true, echo-server: true}
idempotency: {spec-output: published/profiles.json}
