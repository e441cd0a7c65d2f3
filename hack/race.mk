# The sandbox is built as usual: with -race, the API server and etcd would need a
# build of their own, and be too slow. It finds the other programs beside itself.
RACE_BIN := $(BIN)/race

.PHONY: test-race
test-race: ## Run the suites on programs built with -race; takes FOCUS, LABELS and MODE=plugin
	go build -ldflags='$(GO_LDFLAGS)' -o '$(RACE_BIN)/' ./cmd/bridle-sandbox
	go build -race -ldflags='$(GO_LDFLAGS)' -o '$(RACE_BIN)/' $(filter-out ./cmd/bridle-sandbox,$(wildcard ./cmd/*))
	go build -race -ldflags='$(GO_LDFLAGS)' -o '$(RACE_BIN)/probe-scheduler' ./test/e2e/probe
	$(call suites,$(or $(MODE),standalone),!long,$(RACE_BIN))
