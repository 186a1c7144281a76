# docs/testing.md describes these targets.

CARGO ?= cargo
export CARGO
TALOS ?= v1.13.9
TALOS_DIR := $(or $(IRONWAKE_TALOS_DIR),target/talos/$(TALOS))
# Where scripts/install-tools puts what no system package provides.
export PATH := $(PATH):$(CURDIR)/target/tools/bin:$(HOME)/.cargo/bin
# The lab looks for its programs and boot files here.
export CARGO_TARGET_DIR := $(CURDIR)/target
# Only the test programs get the privilege for namespaces, so nothing is built as root.
netboot quick cluster-api: export CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER := $(CURDIR)/scripts/with-namespaces

.NOTPARALLEL:
.PHONY: help install dist demo talos cluster-api test netboot quick bench lint tools boot-files packages

help:
	@echo 'make install       build ironwake and its agent into PREFIX/bin, by default ~/.local/bin'
	@echo 'make dist          build the archive, with its boot files, into target/dist/files'
	@echo 'make demo          netboot and install three QEMU guests; KEEP=1 leaves them up'
	@echo 'make talos         install the real Talos on them; TALOS=VERSION picks its release'
	@echo 'make cluster-api   run under the real Cluster API, from the folder in IRONWAKE_UPSTREAM_BIN'
	@echo 'make test          run every test'
	@echo 'make netboot       run the tests that boot guests; ONLY=TEXT picks them by name'
	@echo 'make quick         run the unit tests, less those that need an API server or talosctl'
	@echo 'make bench         measure Ironwake beside its peers; ONLY=NAME,... picks rows'
	@echo 'make lint          check formatting, Rust lints, the fuzz targets and shell scripts'
	@echo 'make tools         install everything that the targets above need'

install:
	@scripts/install-tools assets
	@scripts/install $(or $(PREFIX),$(HOME)/.local)

dist:
	@scripts/install-tools dist
	@scripts/release programs
	@scripts/release archives

demo:
	@scripts/install-tools lab
	@scripts/boot-files
	@scripts/with-namespaces target/debug/ironwake-demo target/debug/ironwake $(if $(filter 1,$(KEEP)),--keep)

talos:
	@scripts/install-tools lab talos
	@scripts/talos-files $(TALOS) '$(TALOS_DIR)'
	@scripts/boot-files
	@scripts/with-namespaces target/debug/ironwake-talos target/debug/ironwake $(TALOS) '$(TALOS_DIR)' $(ONLY)

cluster-api:
	@test -d '$(IRONWAKE_UPSTREAM_BIN)' || \
		{ echo 'Set IRONWAKE_UPSTREAM_BIN to a folder with the files that docs/testing.md lists under Cluster API.' >&2; exit 2; }
	@scripts/install-tools unit lab
	$(CARGO) test --workspace --test provider -- --ignored $(ONLY)

test: tools packages
	@scripts/run-tests
	$(CARGO) test --workspace --doc

netboot: tools boot-files
	$(CARGO) test --workspace --test netboot -- --include-ignored $(ONLY)

quick:
	@scripts/install-tools unit
	$(CARGO) test --workspace --lib --bins -- --skip contract:: --skip talosctl

bench:
	@scripts/install-tools lab bench
	@scripts/boot-files
	@scripts/bench $(if $(ONLY),--only $(ONLY)) $(if $(ROUNDS),--rounds $(ROUNDS)) $(if $(FLEET),--fleet $(FLEET))

lint:
	@scripts/install-tools lint
	$(CARGO) fmt --all --check
	$(CARGO) clippy --workspace --all-targets -- -D warnings
	cp Cargo.lock fuzz/Cargo.lock
	$(CARGO) check --manifest-path fuzz/Cargo.toml --no-default-features
	git grep -lE '^#!.*[/ ](ba)?sh$$' | xargs shellcheck

tools:
	@scripts/install-tools unit lab peers lint

boot-files:
	@scripts/boot-files amd64 arm64

packages: boot-files
	@scripts/lab-packages
