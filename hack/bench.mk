.PHONY: bench
bench: build ## Measure Bridle beside kube-scheduler; BENCH_FLAGS=-help lists the choices
	go build -ldflags='$(GO_LDFLAGS)' -o '$(BIN)/' ./test/bench/...
	bin/bench -bin '$(BIN)' $(BENCH_FLAGS)

.PHONY: day
day: ## Play a day of GPU jobs in virtual time, with and without holds and backfill; DAY_SEED=1 chooses the jobs
	cd pkg/cycle && go test -vet=off -run '^TestDay$$' -timeout 1h -day -day-seed $(or $(DAY_SEED),1)
