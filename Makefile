PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint driver

demo: driver .venv/demo-installed
	$(BIN)/python examples/tone_mapping.py out

test: driver .venv/dev-installed
	$(BIN)/python -m pytest -n auto --dist worksteal $(PYTEST_ARGS)

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/%-installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

driver:
	@sh scripts/install-vulkan-driver.sh
