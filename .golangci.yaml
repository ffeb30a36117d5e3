version: "2"

run:
  build-tags: [acm, cluster, upgrade]

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bodyclose
    - copyloopvar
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
