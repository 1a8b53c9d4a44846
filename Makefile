# docs/development.md describes the targets and variables.

VERSION := 0.1.0
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
export RAPID_SEED ?= 1

.PHONY: all deps build-deps demo test unit e2e sanitize lint bench install package clean FORCE
.DELETE_ON_ERROR:
# Packages come before the builds that need them. Go is parallel by itself.
.NOTPARALLEL:

PROGRAMS := build/bin/sfabric build/bin/topo-rebuild
PLUGIN := build/lib/slurm/select_cons_tres_fabric.so
LIBRARY := build/lib/slurm/libsfabric.so
SANITIZED := build/sanitized/$(notdir $(PLUGIN))

all: build-deps $(PROGRAMS) $(LIBRARY) $(PLUGIN)

clean:
	rm -rf build

# Debian packages. Who names a Slurm tree has a Slurm of their own.

BUILD_PACKAGES := ca-certificates dpkg-dev gcc libc6-dev libmunge-dev slurm-wlm-basic-plugins
needed = $(if $(SLURM_SRC),$(filter-out slurm% libslurm%,$1),$1)

build-deps:
	@scripts/deps $(call needed,$(BUILD_PACKAGES))

deps:
	@scripts/deps $(call needed,$(BUILD_PACKAGES) $(shell sed 's/#.*//' packages.txt))

# Go. Slurm's plugins and go-nvml both leave symbols unresolved until they are
# called, so nothing may be linked with -z now.

GO := build/go/bin/go
export PATH := $(CURDIR)/build/go/bin:$(PATH)
export CGO_ENABLED := 1
GO_BUILD := $(GO) build -trimpath -buildvcs=false -ldflags '-X sfabric/gocore/cli.Version=$(VERSION) -extldflags=-Wl,-z,lazy'
GO_SOURCES := Makefile go.mod $(shell find cbridge gocore topology -name testdata -prune -o ! -name '*_test.go' -print)

$(GO):
	@mkdir -p build
	@scripts/find-go build/go

build/bin/%: $(GO_SOURCES) | $(GO)
	$(GO_BUILD) -o $@ ./gocore/cmd/$*

$(LIBRARY): $(GO_SOURCES) | $(GO)
	$(GO_BUILD) -buildmode=c-shared -o $@ ./cbridge
	@rm -f $(@:.so=.h)

# Slurm. These are expanded late, once make deps has installed it.

DEBIAN_SLURM = $(shell dpkg-query -W -f '$${source:Version}' slurm-wlm-basic-plugins 2>/dev/null)
SLURM_TREE = $(abspath $(or $(SLURM_SRC),build/slurm-$(DEBIAN_SLURM)))
# The first of the tree's own prefix and /usr that has a Slurm.
SLURM_PREFIX ?= $(shell p=$$(sed -n 's/^.define SLURM_PREFIX "\(.*\)"/\1/p' $(SLURM_TREE)/config.h); \
	[ ! -x $$p/bin/sinfo ] && [ -x /usr/bin/sinfo ] && p=/usr; echo $$p)
SLURM_PLUGINS = $(patsubst %/,%,$(dir $(firstword \
	$(shell ls $(SLURM_PREFIX)/lib*/slurm*/select_cons_tres.so $(SLURM_PREFIX)/lib/*/slurm*/select_cons_tres.so 2>/dev/null) \
	$(SLURM_PREFIX)/lib/slurm/)))
# Debian's emulator is the same source with one more option.
FRONT_END = $(if $(findstring emulator,$(realpath /usr/sbin/slurmctld)),--enable-front-end)

# This file changes when the tree does, which rebuilds the plugin.
build/slurm-tree: FORCE
ifdef SLURM_SRC
	@[ -f $(SLURM_TREE)/config.h ] && [ -f $(SLURM_TREE)/src/slurmctld/slurmctld.h ] || \
		{ echo "SLURM_SRC=$(SLURM_SRC) is no configured Slurm source tree; run ./configure in it" >&2; exit 1; }
else
	@[ -n "$(DEBIAN_SLURM)" ] || \
		{ echo "Debian's Slurm is not installed; name your Slurm's configured source tree: make SLURM_SRC=DIR" >&2; exit 1; }
	@[ -f $(SLURM_TREE)/config.h ] || scripts/slurm-source $(SLURM_TREE) $(DEBIAN_SLURM) --prefix=/usr $(FRONT_END)
endif
	@mkdir -p build
	@now=$$(cksum $(SLURM_TREE)/config.h); [ "$$now" = "$$(cat $@ 2>/dev/null)" ] || echo "$$now" >$@

$(SANITIZED): override CFLAGS += -O1 -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
$(PLUGIN) $(SANITIZED): Makefile build/slurm-tree $(wildcard slurmplugin/*.[ch] cbridge/*.h)
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) -Wall -Wextra -Werror -fPIC -fvisibility=default -pthread -shared \
		-DHAVE_CONFIG_H -isystem $(SLURM_TREE) -Icbridge -o $@ $(filter %.c,$^) $(LDFLAGS) -Wl,-z,lazy -ldl

# Checks. RUN narrows the tests by name.

CLUSTER = SFABRIC_BUILD=$(CURDIR)/build SLURM_PREFIX=$(SLURM_PREFIX)
# Tests mostly wait for Slurm, so more of them than there are cores can run at once.
E2E = $(CLUSTER) $(GO) test -count=1 -timeout=40m -parallel=6 -run='$(RUN)'

test: unit e2e

unit: deps all
	$(CLUSTER) $(GO) test -race -timeout=20m -run='$(RUN)' $$($(GO) list ./... | grep -v ^sfabric/tests)

e2e: deps all
	$(E2E) ./tests/...

sanitize: deps all $(SANITIZED)
	SFABRIC_SANITIZED=$(CURDIR)/$(SANITIZED) $(E2E) ./tests

lint: build-deps $(GO)
	$(GO) vet ./...
	scripts/golangci-lint run --allow-parallel-runners ./...

# These run as programs, not through go run, so that Ctrl-C waits for the cleanup.

demo: deps all
	@$(GO) build -o build/tools/demo ./tests/demo
	@$(CLUSTER) exec build/tools/demo $(if $(KEEP),--keep)

bench: deps all
	@$(GO) build -o build/tools/bench ./tests/bench
	@$(CLUSTER) exec build/tools/bench $(ARGS)
