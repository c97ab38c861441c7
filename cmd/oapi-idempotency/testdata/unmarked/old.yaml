package: api
output: old.go
generate: [types, server]
exclude-tags: [owners]
