# The front door. CMake does the building, and scripts/setup installs what each goal lacks.

ORT_PYTHON := .deps/ort-new/bin/python
export ORT_DISABLE_TELEMETRY := 1

# $(call build,ON or OFF) builds with or without the unit tests.
build = cmake -S . -B build -G Ninja --log-level=WARNING -DINFERSPY_TESTS=$(1) >/dev/null && \
	cmake --build build

.PHONY: all setup demo test lint bench clean
.NOTPARALLEL:

# Leaves the program at build/inferspy, with its hook library beside it.
all:
	@scripts/setup build
	@$(call build,OFF)

setup:
	@scripts/setup demo test bench lint

demo:
	@scripts/setup demo
	@$(call build,OFF)
	@model=$$($(ORT_PYTHON) examples/fetch_model.py build/demo-model) && set -x && \
	build/inferspy run --force -o build/demo.ispy -- $(ORT_PYTHON) examples/search.py "$$model"

test:
	@scripts/setup test
	@$(call build,ON)
	ctest --test-dir build --output-on-failure --no-tests=error --timeout 300
	.deps/tools/bin/python -m pytest -q

lint:
	@scripts/setup lint
	@scripts/lint

bench:
	@scripts/setup bench
	@$(call build,OFF)
	$(ORT_PYTHON) bench/run.py

# Keeps the downloads in .deps/.
clean:
	rm -rf build build-*/ .mypy_cache .pytest_cache .ruff_cache
