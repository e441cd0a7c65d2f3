version: "2"

run:
  timeout: 45m
  # Two runs wait for each other instead of failing.
  allow-serial-runners: true

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/bridle-scheduler/bridle]

linters:
  # errcheck, govet, ineffassign, staticcheck and unused.
  default: standard
  enable:
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - ginkgolinter
    - gocheckcompilerdirectives
    - gochecknoglobals
    - gochecknoinits
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars

  exclusions:
    presets: [std-error-handling]
    rules:
      # Ginkgo and Gomega are made to be imported with a dot.
      - linters: [revive, staticcheck]
        source: '\. "github\.com/onsi/'

  settings:
    misspell:
      # Core spells its node action so.
      ignore-rules: [decomission]
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        servers:
          files: [$all, "!$test", "!**/internal/sandbox/**", "!**/cmd/bridle-sandbox/**", "!**/test/e2e/**", "!**/test/bench/**"]
          deny:
            - {pkg: go.etcd.io/etcd, desc: only the sandbox links etcd}
            - {pkg: k8s.io/kubernetes/cmd/kube-apiserver, desc: only the sandbox links the API server}
            - {pkg: github.com/bridle-scheduler/bridle/internal/sandbox, desc: it links the API server and etcd}
            - {pkg: github.com/bridle-scheduler/bridle/test, desc: the product does not import its tests}
        pure:
          files: ["**/pkg/cache/**", "**/internal/workload/**", "**/internal/config/**", "!$test"]
          deny:
            - {pkg: k8s.io/client-go/kubernetes, desc: this package does no I/O}
            - {pkg: k8s.io/client-go/rest, desc: this package does no I/O}
            - {pkg: net/http, desc: this package does no I/O}
