openapi: 3.0.3
info: {title: Shop, version: "1"}
paths:
  /orders:
    post:
      operationId: createOrder
      x-idempotency: true
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Order"}
          application/x-www-form-urlencoded:
            schema: {$ref: "#/components/schemas/Order"}
          multipart/form-data:
            schema: {$ref: "#/components/schemas/Order"}
      responses: &anything
        default: {description: Whatever the test's handler answers.}
  /orders/{id}:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    post:
      operationId: payOrder
      x-idempotency: {header: Pay-Key}
      parameters:
        - {name: Pay-Key, in: header, required: true, schema: {type: string, format: uuid}}
      responses: *anything
    delete:
      operationId: cancelOrder
      x-idempotency: {maxResponseBytes: 4}
      parameters:
        - {name: Idempotency-Key, in: header, required: true, schema: {type: string, maxLength: 24}}
      responses: *anything
  /orders/search:
    post:
      operationId: searchOrders
      responses: *anything
components:
  schemas:
    Order:
      type: object
      required: [item]
      properties:
        item: {type: string}
