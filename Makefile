PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs

demo: .venv/.base
	$(BIN)/python examples/demo.py

test: .venv/.dev
	$(BIN)/python -m pytest

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.base
	$(BIN)/python docs/make_reference.py > docs/reference.md
	$(BIN)/python -m benchmarks.tables

.venv/.base: setup.cfg
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --upgrade pip
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.dev: .venv/.base
	$(BIN)/metacl install dev
	touch $@
