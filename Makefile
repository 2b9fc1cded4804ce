PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test benchmarks

demo: .venv/.installed
	$(BIN)/python train.py experiment=sz_fusion

test: .venv/.test-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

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
