PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

PYTEST := $(BIN)/pytest -n 2 --dist loadfile

# The test tools are installed uncompiled, so Python must keep the bytecode of what it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow reproduce lint benchmark

demo: $(VENV)/installed
	$(BIN)/prosf demo

test: $(VENV)/installed-dev
	$(PYTEST) --fast-compile -m "not (slow or optimised or research)" $(ARGS)

test-slow: $(VENV)/installed-dev
	$(PYTEST) -m optimised $(ARGS)
	$(PYTEST) --fast-compile -m slow $(ARGS)

reproduce: $(VENV)/installed-dev
	$(PYTEST) --dist worksteal -m research $(ARGS)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: $(VENV)/installed
	$(BIN)/python -m benchmarks

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable '.[dev]'
	touch $@ $(VENV)/installed
