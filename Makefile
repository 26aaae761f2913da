# Each target sets up what it needs in $(VENV); only Python, make and a C++ compiler must be there.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SOURCES := pyproject.toml CMakeLists.txt $(shell find cpp python -type f ! -name '*.pyc' ! -name '*.so')
CPP_FILES := $(filter %.cpp %.hpp,$(SOURCES))
WERROR ?= OFF

.PHONY: demo test lint bench

demo: $(VENV)/has-plot
	$(BIN)/python examples/demo.py

test: $(VENV)/has-test
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4

lint: $(VENV)/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/clang-format --dry-run --Werror $(CPP_FILES)
	$(BIN)/mypy

bench: $(VENV)/has-bench
	$(BIN)/python -m bench $(SUITES)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# Installs the package with one of its extras, again whenever a source changes.
$(VENV)/has-%: $(SOURCES) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile ".[$*]" \
		--config-settings build-dir=$(VENV)/build --config-settings cmake.define.EVIDENS_WERROR=$(WERROR)
	@touch $@
