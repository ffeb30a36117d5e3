version: "2"

run:
  build-tags: [acm, clients, cluster, dashboard, fips, gateway, soak, stress, upgrade]

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - godox
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        controllers-stay-apart:
          files: ["**/internal/**", "!**/internal/manager/**", "!$test"]
          deny:
            - pkg: github.com/certlet/certlet/internal/controller/
              desc: only manager imports a controller; move what is shared into a library
        rotation-has-no-client:
          files: ["**/internal/rotation/**"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/certlet/certlet/api/v1
            - github.com/certlet/certlet/internal/pki
            - github.com/certlet/certlet/internal/problem
            - github.com/certlet/certlet/internal/schedule
            - github.com/go-logr/logr
            - k8s.io/apimachinery/pkg/runtime$
    # staticcheck reports a deprecated name in only some runs, so its directives silence this linter too.
    nolintlint:
      require-explanation: true
      require-specific: true

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/certlet/certlet]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
