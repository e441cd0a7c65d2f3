# Every flag set that changes compilation rebuilds all of Kubernetes, so there
# are two: the default, and -race for the unit tests. Tests run with -vet=off
# because `make lint` runs the same checks.

BIN := $(CURDIR)/bin

GOLANGCI_LINT_VERSION := v2.15.0
GOLANGCI_LINT := bin/golangci-lint-$(GOLANGCI_LINT_VERSION)
GINKGO := go run github.com/onsi/ginkgo/v2/ginkgo

# Without debug information a link takes half as long.
GO_LDFLAGS ?= -w
# The race detector needs cgo, which Go turns off if it finds no C compiler.
RACE ?= $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)
PROCS ?= 3
FUZZ ?= .
FUZZTIME ?= 10s

# Matches a package that only the API server or etcd links.
SERVERS := go\.etcd\.io/etcd/server/|k8s\.io/kubernetes/(cmd/kube-apiserver|pkg/controlplane)
# Tests the packages outside test/ whose test programs pass `grep $(1) SERVERS`, with flags $(2).
unit_tests = linked=$$(go list -test -f '{{.ImportPath}} {{join .Deps " "}}' ./...) && \
	echo "$$linked" | grep -E $(1) '$(SERVERS)' | sed -n '\,^[^ ]*/bridle/test/,d; s/^\([^ ]*\)\.test .*/\1/p' | \
	xargs -r -t go test -vet=off $(2)

# Runs the suites in mode $(1), by default the specs with the labels $(2), on the programs in $(3) or in bin/.
suites = BRIDLE_BIN='$(or $(3),$(BIN))' BRIDLE_MODE=$(1) $(GINKGO) -r --procs=$(PROCS) --vet=off --keep-going \
	$${FOCUS:+--focus="$$FOCUS"} --label-filter="$${LABELS:-$(2)}" $(GINKGO_FLAGS) ./test/e2e

.PHONY: build
build: ## Build the programs into bin/
	go build -ldflags='$(GO_LDFLAGS)' -o '$(BIN)/' ./cmd/...
	go build -ldflags='$(GO_LDFLAGS)' -o '$(BIN)/probe-scheduler' ./test/e2e/probe

.PHONY: demo
demo: build ## Show pods on their way through rollback to a node
	bin/bridle-sandbox demo

.PHONY: test
test: test-unit test-e2e test-plugin ## Run the unit tests, then the suites

.PHONY: test-unit
test-unit: ## Run the unit tests; with -race unless they link the API server or etcd
	$(if $(RACE),,@echo 'The race detector is off: it needs a C compiler.')
	@$(call unit_tests,-v,$(RACE))
	@$(call unit_tests)

.PHONY: test-e2e
test-e2e: build ## Run the Ginkgo suites; FOCUS=regexp and LABELS=query choose specs
	$(call suites,standalone,!long)

.PHONY: test-plugin
test-plugin: build ## Run suites in plugin mode; LABELS='!long' runs all of them
	$(call suites,plugin,(pipeline || gangs || recovery) && !long)

.PHONY: lint
lint: $(GOLANGCI_LINT) ## Check format and style
	$(GOLANGCI_LINT) run
	@deps=$$(go list -deps ./cmd/yunikorn-...) && if echo "$$deps" | grep -E '$(SERVERS)'; then \
		echo 'Only the sandbox may link the API server or etcd.' >&2; exit 1; fi
	@deps=$$(go list -deps ./cmd/kubectl-bridle) && if echo "$$deps" | grep -E '^k8s\.io/kubernetes/|/yunikorn-core/'; then \
		echo 'The kubectl plugin must not link the scheduler.' >&2; exit 1; fi

$(GOLANGCI_LINT):
	GOBIN='$(BIN)' go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
	mv bin/golangci-lint $@

# By default Go spends up to a minute on shrinking each input that finds new code.
.PHONY: fuzz
fuzz: ## Run each fuzz test for FUZZTIME; FUZZ=regexp chooses tests
	@grep -rEo --include='*_test.go' '^func Fuzz[A-Za-z0-9_]*' cmd internal pkg | sed 's/:func / /' | \
	while read -r file name; do \
		echo "$$name" | grep -Eq '$(FUZZ)' || continue; \
		echo "$$name in $${file%/*}"; \
		go test -vet=off -run='^$$' -fuzz="^$$name\$$" -fuzztime=$(FUZZTIME) -fuzzminimizetime=20x "./$${file%/*}" || exit; \
	done

.PHONY: clean
clean: ## Remove what was built
	rm -rf bin dist

.PHONY: help
help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "%-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

-include hack/*.mk
