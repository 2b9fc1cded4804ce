PYTHON ?= python3
BIN := .venv/bin
FLOORS := .venv-floors
TESTS ?= --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: demo test floors benchmarks

demo: .venv/.installed
	$(BIN)/python train.py experiment=sz_fusion

test: .venv/.test-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest $(TESTS)

# The tests, with every direct dependency at the oldest version that pyproject.toml allows.
floors:
	$(PYTHON) -m venv --clear $(FLOORS)
	$(FLOORS)/bin/pip install uv
	$(FLOORS)/bin/uv pip install --python $(FLOORS) --resolution lowest-direct --editable ".[test]"
	$(FLOORS)/bin/pytest $(TESTS)

benchmarks: .venv/.test-tools
	$(BIN)/python -m benchmarks

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --editable .
	touch $@

.venv/.test-tools: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --editable ".[test]"
	touch $@ .venv/.installed

$(BIN)/python:
	$(PYTHON) -m venv .venv
