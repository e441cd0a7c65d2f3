.PHONY: bench
bench: build ## Measure Bridle beside kube-scheduler; BENCH_FLAGS=-help lists the choices
	go build -ldflags='$(GO_LDFLAGS)' -o '$(BIN)/' ./test/bench/...
	bin/bench -bin '$(BIN)' $(BENCH_FLAGS)
