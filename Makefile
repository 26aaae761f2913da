# Each target sets up what it needs in $(VENV); only Python, make and a C++ compiler must be there.
PYTHON ?= python3
VENV ?= .venv
WERROR ?= OFF

BIN := $(VENV)/bin
# uv installs the test libraries several times faster than pip.
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python
BUILD := --reinstall-package evidens --config-settings cmake.define.EVIDENS_WERROR=$(WERROR)
PYTEST := $(BIN)/python -m pytest -q -n auto --maxprocesses 4
SOURCES := CMakeLists.txt $(shell find cpp python -type f ! -name '*.pyc' ! -name '*.so')

.PHONY: demo test lint sanitize old-cpu eight-lanes distributions site bench

demo: $(VENV)/has-evidens $(VENV)/extra-plot
	$(BIN)/python examples/demo.py

test: $(VENV)/has-evidens $(VENV)/extra-test
	$(PYTEST)

lint: $(VENV)/extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/clang-format --dry-run --Werror $(filter %.cpp %.hpp,$(SOURCES))
	$(BIN)/mypy
	PYTHONPATH=python $(BIN)/lint-imports --no-cache --no-logo

sanitize: $(VENV)/extra-test
	$(INSTALL) $(BUILD) --no-deps --target build/sanitized . \
		--config-settings cmake.define.EVIDENS_SANITIZE=ON
	PYTHONPATH=$(CURDIR)/build/sanitized ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 \
		LD_PRELOAD="$$($(CXX) -print-file-name=libasan.so) $$($(CXX) -print-file-name=libstdc++.so)" \
		$(PYTEST) -m "not measures_memory"

old-cpu: $(VENV)/has-evidens $(VENV)/extra-plot
	qemu-x86_64 -cpu Nehalem $(BIN)/python .ci/every_area.py baseline

# The AVX-512 loops on a CPU that has only AVX2, through xsimd's emulated vectors.
eight-lanes: export PYTHONPATH := $(CURDIR)/build/eight-lanes
eight-lanes: $(VENV)/extra-test
	$(INSTALL) $(BUILD) --no-deps --target build/eight-lanes . \
		--config-settings cmake.define.EVIDENS_EMULATE_AVX512=ON
	$(BIN)/python .ci/every_area.py avx512
	$(PYTEST) -k avx512

distributions: $(VENV)/extra-release
	PATH="$(abspath $(BIN)):$$PATH" .ci/check-distributions

site: $(VENV)/extra-docs
	$(BIN)/mkdocs build --strict

bench: $(VENV)/has-evidens $(VENV)/extra-bench
	$(BIN)/python -m bench $(SUITES)

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet uv

$(VENV)/has-evidens: pyproject.toml $(SOURCES) | $(BIN)/uv
	$(INSTALL) $(BUILD) --no-deps . --config-settings build-dir=$(abspath $(VENV))/build
	@touch $@

$(VENV)/extra-%: pyproject.toml | $(BIN)/uv
	$(INSTALL) --requirements pyproject.toml --extra $*
	@touch $@
