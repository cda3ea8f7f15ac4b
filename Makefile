VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PLATFORM = $(shell go env GOOS)_$(shell go env GOARCH)
RELEASE = silt_$(VERSION)_$(PLATFORM)
SILT = $(CURDIR)/bin/silt
TESTFLAGS ?= -race -timeout 60m

# Servers, linters and Python readers for the tests. Set SILT_TOOLS to use a prefix of your own.
# Under root the servers run as nobody, who may not be able to reach the checkout.
OWN_TOOLS = $(if $(filter 0,$(shell id -u)),/opt/silt-tools,$(CURDIR)/.tools)
TOOLS = $(or $(SILT_TOOLS),$(OWN_TOOLS))
CLUSTER_TOOLS = $(or $(SILT_CLUSTER_TOOLS),$(OWN_TOOLS)-cluster)
WITH_TOOLS = SILT_TOOLS="$(TOOLS)" PATH="$$PATH:$(TOOLS)/bin"
# It is built here, because one that an older Go built refuses this module.
GOLANGCI_LINT = go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.16.0
PYTHON_SOURCES = $(shell git ls-files '*.py' | grep -v -e /testdata/ -e /test_)

GHARCHIVE_URL ?= https://data.gharchive.org
HOURS ?= 2024-01-01-15
DATA_DIR ?= example_package/_data

.PHONY: build run test test-quick test-cluster bench bench-shapes lint tools cluster-tools download-example-data dist clean

build:
	go build -o bin/silt ./cmd/silt

run: build
	cd example_package && "$(SILT)" project clean
	cd example_package && "$(SILT)" pipeline -l
	cd example_package && "$(SILT)" pipeline events_to_lake run
	cd example_package && "$(SILT)" transformation . run
	cd example_package && "$(SILT)" dataset csv_results_dataset info

test: tools
	$(WITH_TOOLS) go test $(TESTFLAGS) ./...

test-quick: tools
	$(WITH_TOOLS) go test -short ./...

test-cluster: tools cluster-tools
	SILT_TOOLS="$(TOOLS)" PATH="$$PATH:$(TOOLS)/bin:$(CLUSTER_TOOLS)/bin" SILT_TEST_CLUSTER=1 go test -timeout 30m -run '^TestCluster' ./...

bench: build tools
	PATH="$(TOOLS)/bin:$$PATH" python bench/bench.py --silt "$(SILT)" $(BENCHFLAGS)

bench-shapes: tools
	$(WITH_TOOLS) go test -p 1 -run '^$$' -bench . -benchtime 1x -timeout 60m ./...

lint: tools
	$(GOLANGCI_LINT) run
	PATH="$(TOOLS)/bin:$$PATH" ruff check .
	for file in $(PYTHON_SOURCES); do PATH="$(TOOLS)/bin:$$PATH" mypy --ignore-missing-imports --disable-error-code import-untyped "$$file" || exit; done

tools:
	@test -n "$(SILT_TOOLS)" || sh .ci/install-tools "$(TOOLS)" .ci/tools.txt

cluster-tools:
	@test -n "$(SILT_CLUSTER_TOOLS)" || sh .ci/install-tools "$(CLUSTER_TOOLS)" .ci/cluster-tools.txt

# A file gets its name only when it is whole, so that no run reads half of one.
download-example-data:
	@mkdir -p "$(DATA_DIR)"
	@for hour in $(HOURS); do \
		file="$(DATA_DIR)/$$hour.json.gz"; \
		test -f "$$file" && continue; \
		echo "Fetching $(GHARCHIVE_URL)/$$hour.json.gz"; \
		curl --fail --location --silent --show-error --output "$$file.part" "$(GHARCHIVE_URL)/$$hour.json.gz" \
			&& gzip -t < "$$file.part" && mv "$$file.part" "$$file" || { rm -f "$$file.part"; exit 1; }; \
	done

dist:
	rm -rf dist
	mkdir -p dist/$(RELEASE)/completions
	go build -trimpath -ldflags "-s -w -X silt/cmd/cli.version=$(VERSION)" -o dist/$(RELEASE)/silt ./cmd/silt
	for shell in bash zsh fish; do dist/$(RELEASE)/silt completion $$shell > dist/$(RELEASE)/completions/silt.$$shell || exit; done
	dist/$(RELEASE)/silt project config schema > dist/$(RELEASE)/silt.schema.json
	cp -R README.md CHANGELOG.md docs dist/$(RELEASE)/
	cd dist && tar -czf $(RELEASE).tar.gz $(RELEASE) && rm -r $(RELEASE)
	cd dist && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) *.tar.gz > checksums.txt

clean:
	rm -rf bin dist example_package/.silt example_package/_storage
