PYTHON ?= python3
BIN := .venv/bin

SEED ?= 1

.PHONY: demo test test-tools faults bench lint schemas

demo: .venv/installed
	$(BIN)/normfusion demo

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses 3 --dist loadfile

test-tools: .venv/installed-dev
	$(BIN)/pytest -m tools

schemas: .venv/installed
	$(BIN)/python -m normfusion.events.schemas docs/schemas

faults: .venv/installed-dev
	$(BIN)/pytest tests/faults tests/streams/test_commands.py -m "" --numprocesses 2 --seed $(SEED)

bench: .venv/installed-dev
	$(BIN)/pip install --quiet --constraint deploy/constraints.txt --editable '.[bench]'
	PATH="$(CURDIR)/$(BIN):$$PATH" benchmarks/run

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

.venv/installed: pyproject.toml deploy/constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint deploy/constraints.txt --editable .
	@touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --constraint deploy/constraints.txt --editable '.[dev]'
	@touch $@
