CARGO ?= cargo
BUILD := $(or $(CARGO_TARGET_DIR),target)
MIRPIPE := $(BUILD)/release/mirpipe
CLANG := clang-22 -O2 -g -fPIC -S -emit-llvm -fdebug-compilation-dir=.

SHELL_SCRIPTS = $(shell git grep -l --untracked -E '^.!(/usr/bin/env |/bin/)(ba)?sh' -- ':!*.rs' ':!*.md')
OWN_WORKSPACES := $(dir $(wildcard examples/*/Cargo.toml)) fuzz
PAGE_SCRIPT := host/crates/report/page/page.js
CXX_SOURCES = $(shell find host/crates/bridge -name '*.cpp' -o -name '*.h')
PYTHON_SCRIPTS = $(wildcard tests/runtime/*.py)
JUDGE := $(CARGO) run --quiet --locked -p mirpipe-tests --bin judge -- --mirpipe $(MIRPIPE)

.PHONY: coverage bench csmith campaign known judge build run test lint package sample toolchain tables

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
	rustfmt --edition 2024 --check examples/*/src/lib.rs tests/programs/backtraces/*.rs fuzz/*/*.rs
	$(CARGO) clippy --workspace --all-targets --locked -- -D warnings
	set -e; for own in $(OWN_WORKSPACES); do \
		cp Cargo.lock $$own; \
		$(CARGO) clippy --manifest-path $$own/Cargo.toml --target-dir $(BUILD)/outside --all-targets -- -D warnings; \
	done
	NODE_PATH=/usr/share/nodejs eslint --format unix $(PAGE_SCRIPT)
	tsc --allowJs --checkJs --noEmit --strict --target es2020 $(PAGE_SCRIPT)
	flake8 --max-line-length 120 $(PYTHON_SCRIPTS)
	mypy --strict --ignore-missing-imports --cache-dir $(BUILD)/mypy $(PYTHON_SCRIPTS)
	shellcheck $(SHELL_SCRIPTS)
	clang-format-22 --dry-run --Werror $(CXX_SOURCES)
	ls host/crates/bridge/cpp/*.cpp | xargs -P $$(nproc) -I {} clang-tidy-22 --quiet {} -- -Wall \
		-isystem "$$(llvm-config-22 --includedir)" $$(llvm-config-22 --cxxflags)

# Rewrites the lists in tests/known from what the tests find now.
known: toolchain
	UPDATE_KNOWN=1 $(CARGO) test --workspace --locked --test judge --test corpus

# Every judge in full, each part whatever the others find; see docs/judges.md.
PARTS := variables levels lldb arguments lines backtraces rust cases code csmith
PEERS := --compiler stock,mirpipe,gcc
campaign-variables := programs --count 300 $(PEERS)
campaign-levels := programs --count 50 --level O1,O3,Os,Og,exact $(PEERS)
campaign-lldb := programs --count 50 --check variables,lines --debugger lldb $(PEERS)
campaign-arguments := programs --count 100 --csmith 30 --check arguments
campaign-lines := programs --count 100 --check lines $(PEERS)
campaign-backtraces := backtraces --debugger gdb,lldb $(PEERS)
campaign-rust := backtraces serde --target x86_64 --level O3
campaign-cases := cases --debugger lldb
campaign-code := code
campaign-csmith := code --csmith 300

campaign:
	$(MAKE) --keep-going $(PARTS:%=campaign-%)

campaign-%: judge
	$(JUDGE) $($@) $(ARGS)

csmith: campaign-csmith

# Each measures the release build against stock clang; ARGS=--help lists the options.
coverage bench: judge
	$(JUDGE) $@ $(ARGS)

judge: build
	@tools/setup run test || ! command -v dpkg-query >/dev/null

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
	$(CARGO) build --locked -p mirpipe
	$(BUILD)/debug/mirpipe target-tables x86_64-linux-gnu -o plugins/target-x86/src/tables.txt
	$(BUILD)/debug/mirpipe target-tables aarch64-linux-gnu -o plugins/target-aarch64/src/tables.txt
	$(BUILD)/debug/mirpipe target-tables riscv64-linux-gnu --omit PseudoV -o examples/target-riscv64/src/tables.txt

toolchain:
	@command -v $(CARGO) >/dev/null || { echo "Rust 1.95 or later is needed: see https://rustup.rs" >&2; exit 1; }
