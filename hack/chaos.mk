# SEED may list several seeds. PROGRAM names another scheduler in bin/, and
# REPLICAS=1 runs it without a Lease.
SEED ?= 1
PODS ?= 5000
REPLICAS ?= 2
PROGRAM ?=

.PHONY: chaos
chaos: build ## Run PODS pods through injected faults, once for each SEED
	BRIDLE_BIN='$(BIN)' BRIDLE_CHAOS_SEED='$(SEED)' BRIDLE_CHAOS_PODS='$(PODS)' \
		BRIDLE_CHAOS_REPLICAS='$(REPLICAS)' BRIDLE_CHAOS_PROGRAM='$(PROGRAM)' \
		$(GINKGO) -v --vet=off --label-filter=chaos --silence-skips --timeout=24h $(GINKGO_FLAGS) ./test/e2e
