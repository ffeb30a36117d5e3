name: CI

on:
  push:
    branches: [main]
  pull_request:
  # New vulnerabilities are found in code that has not changed.
  schedule:
    - cron: "17 4 * * 1"
  workflow_call:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0 # test-upgrade builds the releases from the history
          persist-credentials: false
      - uses: actions/setup-go@v7
        with:
          go-version: 1.26.x
          check-latest: true
          cache-dependency-path: "**/*.sum"
      - uses: mamba-org/setup-micromamba@v3 # for Traefik, moto and the older releases of Kubernetes
        with:
          init-shell: none
      - uses: actions/cache@v6 # the newest Kubernetes takes a quarter of an hour to build
        with:
          path: ~/.cache/certlet/tools
          key: tools-${{ hashFiles('tools/install', 'tools/**/go.mod') }}
          restore-keys: tools- # each tool is kept under its version, so an older cache is still of use
      - run: sudo apt-get update
      - run: .ci/run

  cluster:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-go@v7
        with:
          go-version: 1.26.x
          check-latest: true
          cache-dependency-path: "**/*.sum"
      - run: go install sigs.k8s.io/kind@v0.33.0 # its default node is Kubernetes 1.37
      - run: |
          export KUBECONFIG="$RUNNER_TEMP/kubeconfig"
          kind create cluster --wait 5m
          make test-cluster test-pods LOAD_IMAGE='kind load image-archive' TESTFLAGS=-v

  slow:
    strategy:
      fail-fast: false
      matrix:
        target: [test-soak, test-long-soak, test-compat, test-fips]
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-go@v7
        with:
          go-version: 1.26.x
          check-latest: true
          cache-dependency-path: "**/*.sum"
      - uses: actions/cache/restore@v6 # the job "checks" saves it
        with:
          path: ~/.cache/certlet/tools
          key: tools-${{ hashFiles('tools/install', 'tools/**/go.mod') }}
          restore-keys: tools-
      - run: make ${{ matrix.target }} TESTFLAGS=-v

  govulncheck:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-go@v7
        with:
          go-version: 1.26.x
          check-latest: true
      - run: go run golang.org/x/vuln/cmd/govulncheck@latest ./cmd/certlet
