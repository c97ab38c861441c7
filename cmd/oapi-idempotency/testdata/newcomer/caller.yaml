package: main
output: caller/api.gen.go
generate: {models: true, client: true}
