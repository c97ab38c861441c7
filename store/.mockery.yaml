with-expecter: true
resolve-type-alias: false
disable-version-string: true
issue-845-fix: true
log-level: warn
packages:
  github.com/oapi-idempotency/oapi-idempotency/store:
    interfaces:
      Store:
        config:
          dir: mocks
          outpkg: mocks
          filename: store.go
          mockname: Store
