CARGO ?= cargo
BUILD := $(or $(CARGO_TARGET_DIR),target)
MIRPIPE := $(BUILD)/release/mirpipe
CLANG := clang-22 -O2 -g -fPIC -S -emit-llvm -fdebug-compilation-dir=.

SHELL_SCRIPTS = $(shell git grep -l --untracked -E '^.!(/usr/bin/env |/bin/)(ba)?sh' -- ':!*.rs' ':!*.md')
OWN_WORKSPACES := $(dir $(wildcard examples/*/Cargo.toml)) fuzz
PAGE_SCRIPT := host/crates/report/page/page.js
CXX_SOURCES = $(shell find host/crates/bridge tools -name '*.cpp' -o -name '*.h')

.PHONY: coverage bench campaign build run test lint package sample toolchain tables

# The program and its plugin libraries. This needs no LLVM.
build: toolchain
	$(CARGO) build --release --locked -p mirpipe

# Compiles the sample and shows its report.
run: build
	@tools/setup run || true
	@if command -v clang-22 >/dev/null && $(MIRPIPE) doctor >/dev/null; then \
		set -ex; \
		$(CLANG) examples/sample/sample.c -o $(BUILD)/sample.ll; \
		$(MIRPIPE) run pipelines/o2-debug.toml $(BUILD)/sample.ll -o $(BUILD)/sample.o; \
	else \
		echo "LLVM 22 is not usable (see '$(MIRPIPE) doctor'), so this runs the embedded MIR."; \
		$(MIRPIPE) run pipelines/o2-debug.toml; \
	fi

# Without dpkg the packages cannot be checked, so a test names whatever it finds missing.
test: toolchain
	@tools/setup run test || ! command -v dpkg-query >/dev/null
	$(CARGO) build --workspace --locked
	$(CARGO) test --workspace --locked --no-fail-fast
	$(CARGO) test --workspace --locked --test cli -- --ignored

lint: toolchain
	@tools/setup run lint || ! command -v dpkg-query >/dev/null
	$(CARGO) fmt --all --check
	rustfmt --edition 2024 --check examples/*/src/lib.rs fuzz/*/*.rs
	$(CARGO) clippy --workspace --all-targets --locked -- -D warnings
	set -e; for own in $(OWN_WORKSPACES); do \
		cp Cargo.lock $$own; \
		$(CARGO) clippy --manifest-path $$own/Cargo.toml --target-dir $(BUILD)/outside --all-targets -- -D warnings; \
	done
	NODE_PATH=/usr/share/nodejs eslint --format unix $(PAGE_SCRIPT)
	tsc --allowJs --checkJs --noEmit --strict --target es2020 $(PAGE_SCRIPT)
	shellcheck $(SHELL_SCRIPTS)
	clang-format-22 --dry-run --Werror $(CXX_SOURCES)
	ls host/crates/bridge/cpp/*.cpp | xargs -P $$(nproc) -I {} clang-tidy-22 --quiet {} -- -Wall \
		-isystem "$$(llvm-config-22 --includedir)" $$(llvm-config-22 --cxxflags)

# The execution check on many seeds; see docs/judges.md.
CAMPAIGN ?= --count 100 --csmith 30
campaign: build
	$(CARGO) run --locked --bin judge -- --mirpipe $(MIRPIPE) programs $(CAMPAIGN)

# Each measures the release build against stock llc; ARGS=--help lists the options.
coverage bench: build
	@tools/setup run test || ! command -v dpkg-query >/dev/null
	MIRPIPE=$(MIRPIPE) $(CARGO) run --quiet --locked -p mirpipe-tests --bin judge -- $@ $(ARGS)

# An archive that runs wherever it is unpacked.
package: build
	tools/package $(BUILD)/release $(BUILD)/package

# Regenerates the recording that the program embeds.
sample: toolchain
	$(CARGO) build --locked -p mirpipe
	cd examples/sample && $(CLANG) --target=x86_64-linux-gnu sample.c -o $(abspath $(BUILD))/sample.ll
	$(BUILD)/debug/mirpipe run o2-debug $(BUILD)/sample.ll --record examples/sample/recording

# Regenerates the targets' registers and opcodes from LLVM.
tables:
	tools/target-tables/generate \
		x86_64-linux-gnu plugins/target-x86/src/tables.txt \
		aarch64-linux-gnu plugins/target-aarch64/src/tables.txt
	tools/target-tables/generate --omit PseudoV \
		riscv64-linux-gnu examples/target-riscv64/src/tables.txt

toolchain:
	@command -v $(CARGO) >/dev/null || { echo "Rust 1.95 or later is needed: see https://rustup.rs" >&2; exit 1; }
