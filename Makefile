PYTHON ?= python3
UV := .tools/uv/bin/uv
BINARY := clients/python/tokenfeed/bin/tokenfeed
READY := .venv/.ready
BUF := $(UV) tool run --quiet --from buf-bin==1.75.0 buf
GOLANGCI_LINT := .tools/golangci-lint-2.15.0/golangci-lint
GO_TEST := .venv/bin/python tests/run_go_tests.py
GO_GENERATORS := .tools/protoc-gen-go .tools/protoc-gen-go-grpc

# The race detector compiles every dependency again, so leave out what it does not need:
# a second vet, debugging data, and optimizing the cloud clients.
RACE := -race -vet=off -gcflags=all=-dwarf=false \
	$(foreach vendor,aws Azure,-gcflags='github.com/$(vendor)/...=-dwarf=false -N -l') ./server/... ./shards/...

# As in the wheel, so that every build and test shares compiled packages.
export CGO_ENABLED := 0
export GOFLAGS := $(shell go env GOFLAGS) -trimpath
# uv then trusts the same certificates as the rest of the machine.
export UV_SYSTEM_CERTS := 1
export HF_HUB_DISABLE_TELEMETRY := 1
# The tests start Python hundreds of times, and each would compile torch again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: build demo test race race-build lint bench soak compat dist generate

build:
	go build -o $(BINARY) ./cmd/tokenfeed
	@mkdir -p bin && ln -sf ../$(BINARY) bin/tokenfeed

demo: $(READY) build
	.venv/bin/python examples/demo.py

test: $(READY) build
	tests/install-seaweedfs
	tests/install-emulator azure
	$(GO_TEST) ./...
	$(MAKE) --no-print-directory race
	.venv/bin/pytest -n 3 --dist loadfile

race: $(READY)
	CGO_ENABLED=1 $(GO_TEST) $(RACE)

race-build:
	CGO_ENABLED=1 go test $(RACE) -run NONE

lint: $(READY) $(GOLANGCI_LINT) $(GO_GENERATORS)
	$(GOLANGCI_LINT) run ./...
	GOOS=darwin GOARCH=arm64 go vet -gcflags='all=-dwarf=false -N -l' ./shards ./server
	$(BUF) lint
	$(BUF) generate && git diff --exit-code proto
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy

# SUITES names some of those in bench/README.md. The default is all.
bench: $(READY) build
	tests/install-seaweedfs
	bench/run $(SUITES)

# tests/soak makes hosts of its own. It needs Linux, root, iproute2 and util-linux.
soak: $(READY) build
	CGO_ENABLED=1 go test -race ./server -run Soak -soak 20m -timeout 30m -v
	.venv/bin/pytest tests/limits tests/soak -m soak

compat: $(UV) build
	tests/compat/run $(SETS)

dist: $(UV)
	for target in linux/amd64 linux/arm64 darwin/amd64 darwin/arm64; do \
		TOKENFEED_TARGET=$$target $(UV) build --quiet --wheel --python $(PYTHON) || exit; \
	done

# Code from an old protoc runs on every later protobuf, so users keep the version that they have.
generate: $(UV) $(GO_GENERATORS)
	$(BUF) generate
	$(UV) tool run --python 3.11 --from grpcio-tools==1.62.3 --with 'setuptools<80' python -m grpc_tools.protoc \
		-Iproto --python_out=clients/python --pyi_out=clients/python tokenfeed/v1/tokenfeed.proto
	$(MAKE) --no-print-directory build
	$(PYTHON) tests/docs/write_commands.py $(BINARY)

$(UV):
	$(PYTHON) -m venv .tools/uv
	.tools/uv/bin/pip install --quiet uv==0.14.0

$(READY): pyproject.toml | $(UV)
	$(UV) venv --quiet --allow-existing --seed --python $(PYTHON) .venv
	$(UV) pip install --quiet --python .venv/bin/python --group dev --editable .
	@touch $@

$(GOLANGCI_LINT):
	GOBIN=$(CURDIR)/$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

$(GO_GENERATORS):
	GOBIN=$(CURDIR)/.tools go install google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12
	GOBIN=$(CURDIR)/.tools go install google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2
