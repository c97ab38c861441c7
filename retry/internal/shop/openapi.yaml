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
  /coupons:
    post:
      operationId: createCoupon
      x-idempotency: true
      parameters:
        - {name: Idempotency-Key, in: header, schema: {type: string, pattern: "^[A-Za-z0-9_]+$"}}
      responses: *anything
  /receipts:
    post:
      operationId: createReceipt
      x-idempotency: true
      responses:
        "201": {description: A page to print., content: {text/html: {}}}
        default: {description: Whatever the test's handler answers.}
  /quotes:
    post:
      operationId: createQuote
      x-idempotency: {profile: ietf}
      responses: *anything
  /transfers:
    post:
      operationId: createTransfer
      x-idempotency: {profile: stripe, compareHeaders: [Account]}
      responses: *anything
  /refunds:
    post:
      operationId: createRefund
      x-idempotency: {keyField: /idempotency_key}
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Refund"}
          application/x-www-form-urlencoded:
            schema: {$ref: "#/components/schemas/Refund"}
      responses: *anything
components:
  schemas:
    Refund:
      type: object
      required: [idempotency_key, amount]
      properties:
        idempotency_key: {type: string, maxLength: 45}
        amount: {type: integer}
    Order:
      type: object
      required: [item]
      properties:
        item: {type: string}
