openapi: 3.0.3
info: {title: Shop, version: "1"}
paths:
  /orders:
    post:
      operationId: createOrder
      x-idempotency: required
      responses:
        default: {description: Anything}
