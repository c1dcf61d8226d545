# The front door. CMake does the building, and scripts/setup installs what each goal lacks.

ORT_PYTHON := .deps/ort-new/bin/python
PREFIX ?= /usr/local
export ORT_DISABLE_TELEMETRY := 1

# $(call build,ON or OFF) builds with or without the unit tests.
build = cmake -S . -B build -G Ninja --log-level=WARNING -DINFERSPY_TESTS=$(1) >/dev/null && \
	cmake --build build

# $(call build_windows,FOLDER,TOOLCHAIN,ON or OFF) cross-compiles, and leaves a zip in the folder.
build_windows = cmake -S . -B $(1) -G Ninja --log-level=WARNING -DINFERSPY_TESTS=$(3) \
	-DCMAKE_TOOLCHAIN_FILE=cmake/toolchains/$(2).cmake >/dev/null && cmake --build $(1) && \
	cpack --config $(1)/CPackConfig.cmake >/dev/null && ls $(1)/*.zip

# $(call wheel,BUILD) packs a finished build into dist/.
wheel = INFERSPY_BUILD=$(1) .deps/tools/bin/python -m hatchling build -t wheel -d dist >/dev/null

.PHONY: all windows windows-arm64 install uninstall deb wheel packages setup demo test \
	test-build test-windows test-packages test-threads fuzz stress lint bench clean
.NOTPARALLEL:

# Leaves the program at build/inferspy, with its hook library beside it.
all:
	@scripts/setup build
	@$(call build,OFF)

windows:
	@scripts/setup windows
	@$(call build_windows,build-windows,mingw-x64,OFF)

windows-arm64:
	@scripts/setup windows-arm64
	@$(call build_windows,build-windows-arm64,zig-arm64,OFF)

# After `make` this only copies, so under sudo it downloads and compiles nothing. CMake's list of
# what it copied is removed: one that root owns would fail the user's next package or test.
install:
	@test -f build/build.ninja || $(MAKE) --no-print-directory all
	@cmake --build build
	cmake --install build --prefix "$(PREFIX)" --strip
	@rm -f build/install_manifest.txt
	@if [ -z "$(DESTDIR)" ] && [ "$(PREFIX)" = /usr/local ]; then ldconfig || true; fi

uninstall:
	scripts/uninstall build "$(PREFIX)"

deb: all
	@scripts/make_deb build dist

wheel: all
	@scripts/setup packages
	@$(call wheel,build)

# Leaves every package in dist/.
packages: deb wheel windows windows-arm64
	@$(call wheel,build-windows)
	@cp build-windows/*.zip build-windows-arm64/*.zip dist
	@ls dist/*

setup:
	@scripts/setup demo test bench lint windows windows-arm64 test-windows test-packages

demo:
	@scripts/setup demo
	@$(call build,OFF)
	@model=$$($(ORT_PYTHON) examples/fetch_model.py build/demo-model) && set -x && \
	build/inferspy run --force -o build/demo.ispy -- $(ORT_PYTHON) examples/search.py "$$model"

test-build:
	@scripts/setup test
	@$(call build,ON)

test: test-build
	ctest --test-dir build --output-on-failure --no-tests=error --timeout 300
	npm test -s --prefix web
	.deps/tools/bin/python -m pytest -q --ignore-glob '*/test_windows_*' \
		--ignore-glob '*/test_packages*'

# The sweeps of docs/robustness.md in full, with their counts. Takes some minutes.
stress:
	@scripts/setup test
	@$(call build,ON)
	INFERSPY_THOROUGH=1 .deps/tools/bin/python -m pytest -q -s tests/e2e/test_faults_*.py

# Runs under Wine. The Linux program is built too, to compare its reports with inferspy.exe's.
test-windows: windows-arm64
	@scripts/setup windows test-windows
	@$(call build_windows,build-windows,mingw-x64,ON)
	@test -f build/build.ninja || { $(call build,OFF); }
	@cmake --build build --target inferspy inferspy_hook made_up_runs
	scripts/wine --around \
		ctest --test-dir build-windows --output-on-failure --no-tests=error --timeout 300 -j 2
	.deps/tools/bin/python -m pytest -q tests/e2e/test_windows_*.py

# Installs each Linux package in a temporary folder. test-windows tries the zip and its wheel.
test-packages:
	@scripts/setup test-packages
	@test -f build/build.ninja || { $(call build,OFF); }
	@cmake --build build
	.deps/tools/bin/python -m pytest -q tests/e2e/test_packages*.py

# Runs the channel, the monitor and the server under ThreadSanitizer.
test-threads:
	@scripts/setup test
	@$(call build,OFF)
	@cmake -S . -B build-threads -G Ninja --log-level=WARNING -DINFERSPY_SANITIZE_THREADS=ON >/dev/null
	@cmake --build build-threads
	scripts/test_threads build-threads

# See tests/fuzz/README.md.
FUZZ_SECONDS ?= 600
fuzz:
	@scripts/setup fuzz
	@cmake -S . -B build-fuzz -G Ninja --log-level=WARNING -DCMAKE_C_COMPILER=clang \
		-DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS="-O1 -gline-tables-only -fsanitize=fuzzer-no-link" \
		-DINFERSPY_TESTS=OFF -DINFERSPY_SANITIZE=ON -DINFERSPY_FUZZ=ON >/dev/null
	@cmake --build build-fuzz --target fuzzers
	scripts/fuzz build-fuzz $(FUZZ_SECONDS) $(FUZZ)

lint:
	@scripts/setup lint
	@scripts/lint

bench:
	@scripts/setup bench
	@$(call build,OFF)
	$(ORT_PYTHON) bench/run.py

# Keeps the downloads in .deps/.
clean:
	rm -rf build build-*/ dist .mypy_cache .pytest_cache .ruff_cache
