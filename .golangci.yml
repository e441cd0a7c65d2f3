version: "2"

run:
  timeout: 20m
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
          files: [$all, "!$test", "!**/internal/sandbox/**", "!**/cmd/bridle-sandbox/**", "!**/test/e2e/**", "!**/test/bench/**", "!**/test/chaos/**"]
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

        # Imports point down the layout. Each rule keeps one package from all that lie below it.
        below-shim:
          files: ["**/pkg/admission/**", "**/pkg/plugin/gate/**", "**/pkg/plugin/loadaware/**", "**/pkg/pipeline/**", "**/internal/parking/**", "**/pkg/plugin/predicates/**", "**/pkg/plugin/store/**", "**/internal/kube/**", "**/internal/core/**", "**/pkg/dispatcher/**", "**/pkg/cache/**", "**/internal/workload/**", "**/internal/config/**", "!$test"]
          deny: [{pkg: github.com/bridle-scheduler/bridle/pkg/shim, desc: imports point down the layout}]
        below-admission:
          files: ["**/pkg/plugin/gate/**", "**/pkg/plugin/loadaware/**", "**/pkg/pipeline/**", "**/internal/parking/**", "**/pkg/plugin/predicates/**", "**/pkg/plugin/store/**", "**/internal/kube/**", "**/internal/core/**", "**/pkg/dispatcher/**", "**/pkg/cache/**", "**/internal/workload/**", "**/internal/config/**", "!$test"]
          deny: [{pkg: github.com/bridle-scheduler/bridle/pkg/admission, desc: imports point down the layout}]
        below-gate:
          files: ["**/pkg/plugin/loadaware/**", "**/pkg/pipeline/**", "**/internal/parking/**", "**/pkg/plugin/predicates/**", "**/pkg/plugin/store/**", "**/internal/kube/**", "**/internal/core/**", "**/pkg/dispatcher/**", "**/pkg/cache/**", "**/internal/workload/**", "**/internal/config/**", "!$test"]
          deny: [{pkg: github.com/bridle-scheduler/bridle/pkg/plugin/gate, desc: imports point down the layout}]
        below-loadaware:
          files: ["**/pkg/pipeline/**", "**/internal/parking/**", "**/pkg/plugin/predicates/**", "**/pkg/plugin/store/**", "**/internal/kube/**", "**/internal/core/**", "**/pkg/dispatcher/**", "**/pkg/cache/**", "**/internal/workload/**", "**/internal/config/**", "!$test"]
          deny: [{pkg: github.com/bridle-scheduler/bridle/pkg/plugin/loadaware, desc: imports point down the layout}]
        below-pipeline:
          files: ["**/internal/parking/**", "**/pkg/plugin/predicates/**", "**/pkg/plugin/store/**", "**/internal/kube/**", "**/internal/core/**", "**/pkg/dispatcher/**", "**/pkg/cache/**", "**/internal/workload/**", "**/internal/config/**", "!$test"]
          deny: [{pkg: github.com/bridle-scheduler/bridle/pkg/pipeline, desc: imports point down the layout}]
        below-parking:
          files: ["**/pkg/plugin/predicates/**", "**/pkg/plugin/store/**", "**/internal/kube/**", "**/internal/core/**", "**/pkg/dispatcher/**", "**/pkg/cache/**", "**/internal/workload/**", "**/internal/config/**", "!$test"]
          deny: [{pkg: github.com/bridle-scheduler/bridle/internal/parking, desc: imports point down the layout}]
        below-predicates:
          files: ["**/pkg/plugin/store/**", "**/internal/kube/**", "**/internal/core/**", "**/pkg/dispatcher/**", "**/pkg/cache/**", "**/internal/workload/**", "**/internal/config/**", "!$test"]
          deny: [{pkg: github.com/bridle-scheduler/bridle/pkg/plugin/predicates, desc: imports point down the layout}]
        below-store:
          files: ["**/internal/kube/**", "**/internal/core/**", "**/pkg/dispatcher/**", "**/pkg/cache/**", "**/internal/workload/**", "**/internal/config/**", "!$test"]
          deny: [{pkg: github.com/bridle-scheduler/bridle/pkg/plugin/store, desc: imports point down the layout}]
        below-kube:
          files: ["**/internal/core/**", "**/pkg/dispatcher/**", "**/pkg/cache/**", "**/internal/workload/**", "**/internal/config/**", "!$test"]
          deny: [{pkg: github.com/bridle-scheduler/bridle/internal/kube, desc: imports point down the layout}]
        below-core:
          files: ["**/pkg/dispatcher/**", "**/pkg/cache/**", "**/internal/workload/**", "**/internal/config/**", "!$test"]
          deny: [{pkg: github.com/bridle-scheduler/bridle/internal/core, desc: imports point down the layout}]
        below-dispatcher:
          files: ["**/pkg/cache/**", "**/internal/workload/**", "**/internal/config/**", "!$test"]
          deny: [{pkg: github.com/bridle-scheduler/bridle/pkg/dispatcher, desc: imports point down the layout}]
        below-cache:
          files: ["**/internal/workload/**", "**/internal/config/**", "!$test"]
          deny: [{pkg: github.com/bridle-scheduler/bridle/pkg/cache, desc: imports point down the layout}]
        below-workload:
          files: ["**/internal/config/**", "!$test"]
          deny: [{pkg: github.com/bridle-scheduler/bridle/internal/workload, desc: imports point down the layout}]
