package: shop
output: shop.gen.go
generate:
  models: true
  client: true
  echo-server: true
