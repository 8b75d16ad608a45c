PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/pip install --quiet $(PIP_ARGS) --constraint constraints.txt --editable

.PHONY: run develop test lint

run: $(VENV)/.service
	$(BIN)/relatrix serve --demo $(ARGS)

develop: $(VENV)/.development

test: develop
	$(BIN)/pytest $(ARGS)

lint: develop
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Relatrix needs Python 3.11 or later: set PYTHON=.")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.service: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing into $(VENV). The first time, this takes a few minutes."
	$(INSTALL) .
	@touch $@

$(VENV)/.development: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing into $(VENV), with the development tools."
	$(INSTALL) '.[dev]'
	@touch $@ $(VENV)/.service
