openapi: 3.1.0
info: {title: Shared parts, version: "1"}
paths:
  /elsewhere:
    post:
      operationId: elsewhere
      x-idempotency: true
      responses:
        "204": {description: Done}
components:
  parameters:
    Key: {name: idempotency-key, in: header, required: true, schema: {type: string, minLength: 3}}
