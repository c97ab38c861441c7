openapi: 3.1.0
info: {title: Awkward ids and paths, version: "1"}
x-shared:
  - &done {"204": {description: Done}}
  - &id [{name: id, in: path, required: true, schema: {type: string}}]
paths:
  /:
    post: {operationId: post-to.the root, x-idempotency: true, responses: *done}
  /no-id:
    put: {x-idempotency: true, responses: *done}
    post: {responses: *done}
  /digit/:
    patch: {operationId: 3dsURL, x-idempotency: true, responses: *done}
  /unicode:
    delete: {operationId: größe_löschen, x-idempotency: true, responses: *done}
  /jobs:run:
    post: {operationId: type, x-idempotency: true, responses: *done}
  /jobs:list:
    post: {operationId: registerHandlers, responses: *done}
  /jobs/{id}:
    parameters: *id
    post: {operationId: updateJob, x-idempotency: true, responses: *done}
  /jobs/search:
    post: {operationId: searchJobs, responses: *done}
  /jobs/{id}:cancel:
    parameters: *id
    post: {operationId: cancelJob, x-idempotency: true, responses: *done}
  /jobs/{id}:peek:
    parameters: *id
    post: {operationId: peekJob, responses: *done}
  /files/{file-id}/{.ext}:
    parameters:
      - {name: file-id, in: path, required: true, schema: {type: string}}
      - {name: ext, in: path, required: true, style: label, schema: {type: string}}
    put: {operationId: putFile, x-idempotency: true, responses: *done}
  /alias: {$ref: "#/paths/~1jobs:run"}
  /component: {$ref: "#/components/pathItems/Item"}
  /external: {$ref: "common.yaml#/paths/~1elsewhere"}
  /external-key:
    post:
      operationId: externalKey
      x-idempotency: true
      parameters: [{$ref: "common.yaml#/components/parameters/Key"}]
      responses: *done
  /dropped:
    post: {operationId: droppedByTag, tags: [internal], x-idempotency: true, responses: *done}
    put: {operationId: dropped-by-id, x-idempotency: true, responses: *done}
components:
  pathItems:
    Item:
      post: {operationId: fromComponent, x-idempotency: true, responses: *done}
