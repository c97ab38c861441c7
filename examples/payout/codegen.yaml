# A client alone, for the one operation that the program calls.
package: api
output: api/api.gen.go
generate:
  models: true
  client: true
output-options:
  include-operation-ids: [createWithdrawal]
