PYTHON ?= python3
BIN := .venv/bin

SIZE ?= cpu
JOBS ?= 1
# round-trip needs `metacl install translation`, so it runs only with STUDIES=round-trip.
STUDIES := $(filter-out round-trip,$(basename $(notdir $(wildcard benchmarks/studies/cpu/*.yaml))))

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

studies: $(STUDIES:%=benchmarks/results/$(SIZE)/%.csv)

benchmarks/results/$(SIZE)/%.csv: | .venv/.base
	$(BIN)/metacl sweep benchmarks/studies/$(SIZE)/$*.yaml -o runs/studies --jobs $(JOBS)
	mkdir -p $(@D) && cp runs/studies/results.csv $@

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
