PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench models

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[dev]"
	touch $@

demo: .venv/ready
	$(BIN)/handcraft demo

test: .venv/ready
	$(BIN)/pytest -q -n 2 $(ARGS)

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/ready
	$(BIN)/python -m benchmarks $(ARGS)

models: .venv/ready
	$(BIN)/python tools/build_models.py $(ARGS)
