# Each target makes its own environment in .venv, and needs only Python 3.15 or later.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-services lint docs

demo: .venv/installed
	$(BIN)/rocaudit demo

test: .venv/installed-test
	$(BIN)/pytest -n auto --maxprocesses 8 -q

# Needs the programs that .ci/run installs. The tests start and stop their own servers.
test-services: .venv/installed-dev
	$(BIN)/pytest -m services -q

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/installed
	$(BIN)/python -m rocaudit.cli.reference > docs/cli.md
	$(BIN)/python -m rocaudit.api.generate_types > pipeline/rocaudit/api/keyword_types.py

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15) and "rocaudit needs Python 3.15 or later. Try: make PYTHON=python3.15")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$*]"
	@touch $@ .venv/installed .venv/installed-test
