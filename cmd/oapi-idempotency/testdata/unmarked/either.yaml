package: api
output: either.go
