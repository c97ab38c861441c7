# The race detector needs cgo, and so a C compiler.
RACE := $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)
LINT := $(or $(shell command -v golangci-lint),go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2)
# The linter's cache keeps findings with absolute paths. Were it shared, those of another
# checkout would come back here, and once that is gone, without their exclusions.
export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache

# Heavy dependencies stay out of the library's go.mod, in modules of their own.
NESTED := $(sort $(patsubst ./%/go.mod,%,$(shell find . \( -name testdata -o -name '.?*' \) -prune -o -path './*/go.mod' -print)))
MODULES := . $(NESTED)
# The modules with the library's own tests. Those of the routers are in one of their own.
LIBRARY := . test/conformance

# $(call each,MODULES,COMMAND) runs the command in them all, and fails if it did in any.
each = status=0; for module in $(1); do echo "In $$module:"; (cd $$module && $(2)) || status=1; done; exit $$status

# Many tests wait for a server, so more run at once than there are cores.
TEST = go test -vet=off -p 3 -parallel 4 -timeout 20m $(ARGS)
# The race detector would wait for a second at the end of each process.
export GORACE := atexit_sleep_ms=0
# From an empty cache, most of the time is the compiler's. So it writes nothing for a
# debugger, checks no pointers in SQLite, inlines nothing in go-redis, and leaves out
# Gin's MessagePack. No dependency can be left out of the race detector: the generic
# code that it shares with others would cause false reports.
RACED := $(RACE) -gcflags=all=-dwarf=false \
	'-gcflags=modernc.org/...=-dwarf=false -d=checkptr=0' '-gcflags=github.com/redis/...=-dwarf=false -l'
TAGS := nomsgpack
# The compiler collects less garbage.
test vet: export GOGC := 400
# The go commands that tests start get the same flags, so nothing is compiled twice.
test: export GOFLAGS := $(shell go env GOFLAGS) $(RACED) -tags=$(TAGS)

# Slow tests that mostly build and run other programs gain nothing from the race detector.
UNRACED := /cmd/oapi-idempotency$$|/examples|/test/compat
slow = packages=$$($(SLOW_PACKAGES) | sed /chaos/d) || exit; \
	echo "$$packages" | grep -Ev '$(UNRACED)' | xargs -r $(TEST) $(RACED) -tags=$(TAGS),slow; raced=$$?; \
	echo "$$packages" | grep -E '$(UNRACED)' | xargs -r $(TEST) -tags=slow && exit $$raced

# A package has two different lines here if the slow tag gives it a file.
FILES := go list -f '{{.ImportPath}} {{.GoFiles}} {{.TestGoFiles}} {{.XTestGoFiles}}'
BOTH_WAYS := { $(FILES) ./...; $(FILES) -tags slow ./...; } | sort
SLOW_PACKAGES := $(BOTH_WAYS) | uniq -u | cut -d' ' -f1 | uniq
OTHER_PACKAGES := $(BOTH_WAYS) | uniq -d | cut -d' ' -f1

.PHONY: run test test-slow vet generate lint apidiff chaos bench which-redis

run: ## Serve the reference API; on Redis if REDIS_URL is set
	go run ./cmd/server $(ARGS)

test: which-redis ## Run the library's tests that need no database server; ONCE=1 leaves out the packages that test-slow runs whole
	@$(call each,$(LIBRARY),$(if $(ONCE),$(OTHER_PACKAGES) | xargs -r $(TEST),$(TEST) ./...))

test-slow: which-redis ## Run all other tests: those on database servers, those of the other modules, and a short fault run
	@$(call each,$(LIBRARY),{ $(slow); })
	@$(call each,$(filter-out $(LIBRARY),$(MODULES)),$(TEST) -tags slow ./...)
	$(TEST) -tags slow -parallel 6 ./test/chaos

vet: ## Check that each module is tidy, builds and passes go vet
	@$(call each,$(MODULES),go mod tidy -diff && go build -o /dev/null ./... && go vet ./... && go vet -tags slow ./...)

generate: ## Write the generated code again
	@$(call each,$(MODULES),go generate -tags slow ./...)

lint: ## Run golangci-lint on each module
	@$(call each,$(MODULES),$(LINT) run ./...)

apidiff: ## Check that the changelog lists each break of the released API; needs the history
	go run -C test/compat/apidiff . "$(CURDIR)"

chaos: ## Check a history of two million requests under faults; needs redis-server and PostgreSQL
	go run ./test/chaos $(ARGS)

bench: ## Compare with bare routers, Fiber, DBOS and the floor; needs redis-server and PostgreSQL
	cd bench && go run . $(ARGS)

which-redis:
	@if command -v redis-server >/dev/null; \
	then echo "Testing on a real Redis: $$(redis-server --version)"; \
	else echo "Testing on miniredis: there is no redis-server on the PATH, and tests that need one are skipped"; fi
