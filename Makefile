# `make` lists the targets. Tools are installed on first use, by tools/install.
SHELL := bash
.SHELLFLAGS := -euo pipefail -c
export PATH := $(CURDIR)/.tools/bin:$(PATH)

# -count=1: Go's test cache cannot see that the end-to-end tests build and run the binary.
GOTEST := go test -count=1 -timeout=40m $(TESTFLAGS)
# The end-to-end tests mostly wait, so more of them than there are cores can run at once.
E2ETEST := go test -count=1 -timeout=40m -parallel=6 $(TESTFLAGS)
TAGS := acm,clients,cluster,dashboard,fips,gateway,soak,stress,upgrade
# The end-to-end tests whose outcome depends on the release of Kubernetes, and those of them that need 1.34 or later.
RELEASE_TESTS := ^Test(Admission|APICheck|Corpus|DeployFile|DoctorNotices|Injection|Install$$|Leftover|ProductionValues|RestartRights|Rights)
MUTATING_TESTS := |^Test(GuardRestores|GuardMatches|IdentityIs)
# The end-to-end tests that between them run every standalone controller.
MAIN_TESTS := ^Test(Corpus|Import|Ingress|Injection|Request|RotationFailsNoCall|Serving)
# The end-to-end tests that would take `make test` past ten minutes on two cores.
SLOW_TESTS := ^Test(FIPSEnforced|ModeSwitches|PluginHandOver|RestartRights|Rights|RotationOfAnExpiringCA|RotationSurvives.*|SteadySoak|Uninstall)$$
# "certified" is the Go release's own name for its validated module.
FIPS_MODULE := $(if $(FIPS),$(if $(filter 1,$(FIPS)),certified,$(error got FIPS=$(FIPS), want FIPS=1 or nothing)))
CONTROL_PLANE := etcd kube-apiserver kube-controller-manager kubectl
# Every module that holds our own code; the others under tools/ only pin versions.
MODULES := . tools/image $(patsubst %/go.mod,%,$(shell find test -name go.mod))
GENERATED := api config/crd deploy
CHART := deploy/chart/certlet
CHART_PARTS := crd/certlet crd/cert-manager rbac/common rbac/approver rbac/standalone rbac/restarts rbac/pod-certificates \
	policy/rights policy/validation policy/guard policy/identity policy/restarts

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  %-20s%s\n", $$1, $$2}' $(MAKEFILE_LIST)

# A FIPS build recompiles every package, so it takes the image's settings and shares its cache.
build: OUTPUT ?= bin/certlet
build: ## Build bin/certlet; VERSION=v1.2.3 names the release, FIPS=1 links Go's validated module
	$(if $(FIPS_MODULE),GOFIPS140=$(FIPS_MODULE) CGO_ENABLED=0 go build -trimpath,go build) $(if $(VERSION),-ldflags '-X github.com/certlet/certlet/internal/version.version=$(VERSION)') -o $(OUTPUT) ./cmd/certlet

# 1.34 is the newest release that need not be built from source.
demo: export CERTLET_KUBERNETES ?= $(if $(KUBEBUILDER_ASSETS),,1.34)
demo: ## Watch certlet give a webhook its TLS, on a throwaway API server
	@tools/install etcd kube-apiserver$(addprefix @,$(CERTLET_KUBERNETES))
	@echo "Compiling the demo; the first time takes a few minutes" >&2
	@go run ./test/demo

test: tools ## Run the unit and end-to-end tests; TESTFLAGS=-v passes flags on
	$(E2ETEST) ./... -skip '$(SLOW_TESTS)'
	cd tools/image && $(GOTEST) .

test-slow: tools ## Run the slowest end-to-end tests, which `make test` leaves out
	$(E2ETEST) ./test/e2e -run '$(SLOW_TESTS)'

# GOFLAGS, unlike a flag, reaches the harness's build of certlet.
test-race: RUN ?= $(MAIN_TESTS)
test-race: tools ## Run the unit tests and the main end-to-end tests under the race detector; RUN=REGEXP picks others
	$(GOTEST) -race ./internal/...
	GOFLAGS="$$(go env GOFLAGS) -race" $(GOTEST) -parallel=3 ./test/e2e -run '$(RUN)'

# One project in the corpus asks for JKS, so TestFIPSCorpus stands in for TestCorpus.
test-fips: RUN ?= $(MAIN_TESTS)
test-fips: tools ## Run the main end-to-end tests, and those of what FIPS mode forbids, with the FIPS binary; RUN=REGEXP picks others
	@$(MAKE) --no-print-directory build FIPS=1 OUTPUT=bin/certlet-fips
	CERTLET_BINARY=$(CURDIR)/bin/certlet-fips $(E2ETEST) -tags fips ./test/e2e -run '^TestFIPS|$(RUN)' -skip '^TestCorpus$$'

test-soak: tools ## Run the rotation and guard tests at their full counts
	CERTLET_SOAK=1 $(E2ETEST) ./test/e2e -run 'Soak|Rotation|Guard'

test-long-soak: tools ## Use every feature at once for 24 minutes, through kills and restarts; CERTLET_SOAK_LENGTH=4m picks another length
	go test -count=1 -timeout=0 -v $(TESTFLAGS) -tags soak ./test/soak

test-stress: tools ## Run the tests with hanging webhooks, paused leaders and stuck Secrets
	$(E2ETEST) -tags stress ./test/stress

# `go test -fuzz` would instrument, and so compile again, every dependency. This instruments only internal/.
test-fuzz: FUZZTIME ?= 10s
test-fuzz: PACKAGES ?= $(sort $(dir $(shell grep -rl '^func Fuzz' internal)))
test-fuzz: ## Run each fuzz target for FUZZTIME=10s; PACKAGES=internal/pki picks some
	@for package in $(PACKAGES); do \
		go test -c -gcflags=./internal/...=-d=libfuzzer -ldflags=-w -o bin/fuzz.test ./$$package; \
		for target in $$(bin/fuzz.test -test.list=^Fuzz); do \
			echo "$$package $$target"; \
			(cd $$package && $(CURDIR)/bin/fuzz.test -test.run=^$$ -test.fuzz=^$$target$$ -test.fuzztime=$(FUZZTIME) \
				-test.fuzzminimizetime=100x -test.fuzzcachedir=$(CURDIR)/bin/corpus/$$package); \
		done; \
	done

test-compat: tools ## Run the plugin tests under older releases of cert-manager
	for release in v1.19 v1.18; do CERTLET_CERT_MANAGER=$$release $(E2ETEST) ./test/e2e -run '^TestPlugin'; done

test-releases: RELEASES ?= 1.30 1.34
test-releases: tools ## Run the tests that depend on the release of Kubernetes on 1.30 and 1.34; RELEASES=1.36 picks others
	for release in $(RELEASES); do \
		tools/install {kube-apiserver,kube-controller-manager,kubectl}@$$release; \
		CERTLET_KUBERNETES=$$release $(E2ETEST) ./test/e2e -run '$(RELEASE_TESTS)'"$$([[ $$release < 1.34 ]] || echo '$(MUTATING_TESTS)')"; \
	done

test-every-release: ## The same on each release from 1.30 to 1.36; the first run builds two of them
	@$(MAKE) --no-print-directory test-releases RELEASES='1.30 1.31 1.32 1.33 1.34 1.35 1.36'

test-gitops: tools ## Apply, wait for and compare what certlet ships, with Flux's own library
	cd test/gitops && $(E2ETEST) .

test-clients: tools ## Make handshakes with OpenSSL, Java, Node and Python through rotations; CERTLET_BINARY=PATH tests another build
	@tools/install openssl java node python3
	$(E2ETEST) -tags clients ./test/clients

test-gateway: tools ## Serve a Gateway's certificate with Traefik, and compare Ingresses and Gateways with cert-manager's controllers
	@tools/install traefik
	$(E2ETEST) -tags gateway ./test/gateway

test-acm: tools ## Run the ACM tests against the moto emulator
	@tools/install moto_server
	$(GOTEST) -tags acm ./test/acm

test-upgrade: tools ## Upgrade from each release, and check that nothing of its interface is gone; needs the git history
	$(E2ETEST) -tags upgrade ./test/upgrade

test-alerts: ## Test the chart's alert rules with promtool
	@tools/install promtool
	promtool test rules deploy/chart/alerts_test.yaml

test-dashboard: tools ## Run the dashboard's queries on a Prometheus that scrapes certlet
	@tools/install prometheus
	$(GOTEST) -tags dashboard ./test/dashboard

test-cluster: ## Run real pods in the throwaway cluster of KUBECONFIG; LOAD_IMAGE loads a tarball into it
	$(E2ETEST) -tags cluster ./test/cluster -skip '^TestPodsFollow'

test-pods: ## Call real pods through restarts and with pod certificates, in the same kind of cluster as test-cluster
	$(E2ETEST) -tags cluster ./test/cluster -run '^TestPodsFollow'

bench: BENCHFLAGS ?= -chart docs/reference/performance.svg
bench: ## Measure certlet beside cert-manager, whose programs are in CERT_MANAGER_BIN; BENCHFLAGS=-help lists the flags
	@go run ./test/bench $(BENCHFLAGS)

# Go gives a binary that is built from a clean release tag that version, so its image gets it too.
image: VERSION ?= $(shell git describe --tags --exact-match --dirty --match 'v[0-9]*' 2>/dev/null | grep -v -e -)
image: ## Build the image into dist/, without Docker; ARCH=arm64 for one only, PUSH=HOST/PATH to push it, FIPS=1 for the FIPS one, PROGRAM=DIR for another program's
	@go run -C tools/image . $(if $(PROGRAM),-program='$(abspath $(PROGRAM))') $(if $(VERSION),-version='$(VERSION)') $(if $(ARCH),-arch='$(ARCH)') $(if $(PUSH),-push='$(PUSH)') $(addprefix -fips=,$(FIPS_MODULE))

# cert-manager's API check wants a new request to name someone, so the CRD has a default for where no mutating
# policy fills it in. It is not on uid, which cert-manager's webhook leaves empty for some users and holds immutable.
generate: ## Regenerate the deepcopy code, the CRDs, deploy/*.yaml and the chart's share of config/
	@tools/install controller-gen kustomize
	controller-gen crd:maxDescLen=0 paths=github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1 output:crd:dir=config/crd/cert-manager
	perl -pi -e 's/^( +)username:\n/$$&$$1  default: system:unrecorded\n/' config/crd/cert-manager/cert-manager.io_certificaterequests.yaml
	controller-gen object crd paths=./api/... output:crd:dir=config/crd/certlet
	for mode in standalone plugin; do kustomize build config/$$mode -o deploy/$$mode.yaml; kustomize build config/guarded/$$mode -o deploy/$$mode-guarded.yaml; done
	for addon in restarts pod-certificates; do kustomize build config/addons/$$addon -o deploy/$$addon.yaml; done
	kustomize build config/crd/cert-manager -o deploy/crds.yaml
	for part in $(CHART_PARTS); do kustomize build config/$$part -o $(CHART)/generated/$${part/\//-}.yaml; done

verify: ## Fail if a generated file or go.mod is out of date
	@sums() { find $(GENERATED) -type f -exec cksum {} + | sort -k3; }; before=$$(sums); $(MAKE) --no-print-directory generate; \
	diff <(echo "$$before") <(sums) || { echo "These generated files were out of date; commit the new ones" >&2; exit 1; }
	go mod tidy -diff

vet: ## Run go vet on every module
	for module in $(MODULES); do go vet -C $$module -tags $(TAGS) ./...; done

lint: ## Run golangci-lint on every module, and actionlint
	@tools/install golangci-lint actionlint
	for module in $(MODULES); do (cd $$module && golangci-lint run --config $(CURDIR)/.golangci.yaml); done
	actionlint

tools: ## Install what the tests run, into .tools/bin
	@tools/install $(CONTROL_PLANE) helm

.PHONY: help build demo test test-slow test-race test-fips test-soak test-long-soak test-stress test-fuzz test-compat test-releases test-every-release test-gitops test-clients test-gateway test-acm test-upgrade test-alerts test-dashboard test-cluster test-pods bench image generate verify vet lint tools
