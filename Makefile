PYTHON ?= python3
BIN := .venv/bin

# Without it, looking for a Vulkan driver prints errors about Wayland.
export XDG_RUNTIME_DIR ?= $(CURDIR)/.venv

.PHONY: demo test docs versions portability lint driver

demo: driver .venv/demo-installed
	$(BIN)/python examples/tone_mapping.py out

test: driver .venv/dev-installed
	$(BIN)/python -m pytest -n auto --dist worksteal -m "not slow" $(PYTEST_ARGS)

docs: .venv/docs-installed
	$(BIN)/python -m mkdocs build

versions: driver .venv/dev-installed
	bash scripts/check-versions.sh newest .venv -n auto --dist worksteal
	bash scripts/check-versions.sh oldest .venv -n auto --dist worksteal

portability: driver .venv/dev-installed
	bash scripts/portability/run.sh

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	PYRIGHT_PYTHON_IGNORE_WARNINGS=1 $(BIN)/python -m pyright --pythonpath $(BIN)/python

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/%-installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

driver:
	@sh scripts/install-vulkan-driver.sh
