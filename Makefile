PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

PYTEST := $(BIN)/pytest -n 2 --dist loadfile

# The test tools are installed uncompiled, so Python must keep the bytecode of what it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow test-unoptimised test-optimised reproduce lint docs benchmark accelerator

demo: $(VENV)/installed
	$(BIN)/prosf demo

test: $(VENV)/installed-dev
	$(PYTEST) --fast-compile -m "not (slow or long_running or optimised or research)" $(ARGS)

test-slow: test-unoptimised test-optimised

test-unoptimised: $(VENV)/installed-dev
	$(PYTEST) --fast-compile -m slow $(ARGS)

test-optimised: $(VENV)/installed-dev
	$(PYTEST) --light-compile -m long_running $(ARGS)
	$(BIN)/pytest -m optimised $(ARGS)

reproduce: $(VENV)/installed-dev
	$(PYTEST) --dist worksteal -m research $(ARGS)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: $(VENV)/installed-dev
	$(BIN)/mkdocs build

accelerator: EXTRA ?= cuda
accelerator: $(VENV)/installed-dev
	$(BIN)/python -m pip install --quiet --editable '.[$(EXTRA)]'
	$(BIN)/python -c 'import jax, sys; sys.exit("JAX finds no accelerator" if jax.default_backend() == "cpu" else 0)'
	$(BIN)/pytest $(addprefix tests/,agents actions response evaluation learning graph society)
	$(BIN)/python -m benchmarks response search training scale graph society

benchmark: $(VENV)/installed
	$(BIN)/python -m benchmarks

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable '.[dev]'
	touch $@ $(VENV)/installed
