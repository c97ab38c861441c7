package: vendors
output: vendors/api.gen.go
generate: {models: true, client: true, echo-server: true}
output-options:
  overlay: {path: specs/vendors.overlay.yaml}
idempotency: {spec-output: published/vendors.yaml}
