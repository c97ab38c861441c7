package settings

// Operations is the generated table.
var Operations = idempotentOperations
