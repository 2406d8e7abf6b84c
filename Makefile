PREFIX ?= /usr/local
DIST ?= dist
PEERS ?= fast
CAMPAIGN_ARGS ?= --seconds 600
FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
PARALLEL_TESTS ?= worker or parallel or slice or test_faults or several_tables or interrupt or daemon or tds or graph_sync
TOOLS := $(shell tools/setup cache)/venv/bin
WHEEL_TOOLS := $(shell tools/setup cache)/wheel/bin
C_FILES = $(shell find include src python tests examples -name '*.[ch]' -o -name '*.cpp')

.PHONY: all python wheel sanitized demo test test-address test-threads lint format fuzz campaign bench install clean

all:
	@tools/setup build
	@test -f build/build.ninja || cmake -S . -B build -G Ninja --log-level=WARNING -DCMAKE_INSTALL_LIBDIR=lib
	@cmake --build build

# Makes python/headrace importable where it is.
python: all
	@cmake --build build --target python_module
	@ln -sf ../../build/_native.abi3.so python/headrace/

# auditwheel copies the native libraries into the wheel, and calls patchelf.
wheel:
	@tools/setup build wheel
	@rm -rf build/wheel
	$(WHEEL_TOOLS)/pip wheel --disable-pip-version-check --no-build-isolation --wheel-dir build/wheel .
	PATH="$(WHEEL_TOOLS):$$PATH" auditwheel repair --wheel-dir $(DIST) build/wheel/*.whl

sanitized:
	@tools/setup build dev
	@test -f build/sanitized/build.ninja || cmake -S . -B build/sanitized -G Ninja --log-level=WARNING \
		-DCMAKE_BUILD_TYPE=Debug -DHEADRACE_SANITIZE=ON -DHEADRACE_UNIT_TESTS=ON
	@cmake --build build/sanitized

demo: all
	@tools/setup servers
	@tools/demo

test: python sanitized
	@tools/setup servers graph-server databend mysql minio test-servers old-clickhouse test-pythons wheel source-faker source-file source-hardcoded-records
	ctest --test-dir build/sanitized --output-on-failure
	$(TOOLS)/pytest -q --dist loadgroup --numprocesses $$(($$(nproc) + 1)) $(PYTEST_ARGS)

test-address:
	HEADRACE=$(CURDIR)/build/sanitized/headrace $(MAKE) test

test-threads:
	@tools/setup build dev
	@test -f build/threads/build.ninja || cmake -S . -B build/threads -G Ninja --log-level=WARNING \
		-DCMAKE_BUILD_TYPE=Debug -DHEADRACE_SANITIZE=ON -DHEADRACE_SANITIZERS=thread
	@cmake --build build/threads --target headrace
	HEADRACE=$(CURDIR)/build/threads/headrace $(MAKE) test PYTEST_ARGS="-k '$(PARALLEL_TESTS)' $(PYTEST_ARGS)"

# The sanitized build is the one with -Werror, and it has every C file.
lint: sanitized
	@$(TOOLS)/clang-format --dry-run -Werror $(C_FILES)
	@printf '%s\n' $(filter-out %.h,$(C_FILES)) | xargs -P "$$(nproc)" -n 8 $(TOOLS)/clang-tidy --quiet -p build/sanitized
	$(TOOLS)/ruff check
	$(TOOLS)/ruff format --check
	$(TOOLS)/mypy

format:
	@tools/setup dev
	@$(TOOLS)/clang-format -i $(C_FILES)
	$(TOOLS)/ruff format

fuzz:
	@tools/setup build dev fuzz
	@test -f build/fuzz/build.ninja || CC=clang CXX=clang++ cmake -S . -B build/fuzz -G Ninja --log-level=WARNING \
		-DCMAKE_BUILD_TYPE=Debug -DHEADRACE_UNIT_TESTS=ON -DHEADRACE_FUZZ=ON
	@cmake --build build/fuzz --target $(FUZZ_TARGETS:%=fuzz_%)
	@tests/fuzz/run $(FUZZ_SECONDS) $(FUZZ_TARGETS)

campaign: all
	@tools/setup dev servers graph-server databend mysql minio old-clickhouse
	$(TOOLS)/python tools/campaign $(CAMPAIGN_ARGS)

bench: python
	@tools/setup servers
	PYTHONPATH=tools python3 bench/run.py --peers $(PEERS) $(BENCH_ARGS)

install: all
	cmake --install build --prefix $(PREFIX)
	@[ -n "$(DESTDIR)" ] || [ "$$(id -u)" != 0 ] || ldconfig

clean:
	@tools/servers stop
	rm -rf build
