PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run test test-oldest check samples

run: $(VENV)/.installed
	$(BIN)/netassay

# A process for each core, with one thread each. A file's tests stay together, since they share fixtures.
test: $(VENV)/.installed-test
	OMP_NUM_THREADS=1 MKL_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 \
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

test-oldest:
	$(PYTHON) -m venv $(VENV)/oldest
	sed 's/>=/==/' requirements.txt > $(VENV)/oldest/pins.txt
	PIP_CONSTRAINT=$(VENV)/oldest/pins.txt $(MAKE) test VENV=$(VENV)/oldest

check: $(VENV)/.installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

samples: $(VENV)/.installed
	$(BIN)/python -m sample_models.rebuild

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: requirements.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e .
	touch $@

$(VENV)/.installed-test: requirements.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e ".[test]"
	touch $@ $(VENV)/.installed
