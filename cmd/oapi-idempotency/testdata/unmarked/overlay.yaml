overlay: 1.0.0
info: {title: Rename, version: "1"}
actions:
  - target: $.components.schemas.Pet
    update: {x-go-name: Animal}
