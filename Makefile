PYTHON ?= python3
BIN := .venv/bin

JOBS ?= 1
STUDIES ?=

.PHONY: demo test lint docs site studies

demo: .venv/.base
	$(BIN)/python examples/demo.py

# The tests' models are tiny, so two processes of one thread are faster than one of two.
test: .venv/.dev
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.base
	$(BIN)/python -m docs.tools.reference
	$(BIN)/python -m benchmarks.tables

site: .venv/.docs
	$(BIN)/mkdocs build --strict

studies: .venv/.base
	$(BIN)/python -m benchmarks.studies $(STUDIES) --jobs $(JOBS)

.venv/.base: setup.cfg
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --upgrade pip
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.docs: .venv/.base
	$(BIN)/metacl install docs
	touch $@

.venv/.dev: .venv/.base
	$(BIN)/metacl install dev
	touch .venv/.docs $@
