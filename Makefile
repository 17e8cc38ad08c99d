PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python

.PHONY: demo test lint bench-env

demo: .venv/installed
	$(BIN)/kgtool demo

# Each of the two processes has a Neo4j of its own. The tests start Python dozens of times, and without
# cached bytecode each start compiles PyTorch.
test: .venv/installed-dev
	PYTHONDONTWRITEBYTECODE= OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile

# mypy and import-linter see loaders/, models/ and cypher/ only where they are installed.
lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build
	$(INSTALL) --no-deps --reinstall --target build/lint .
	cd build/lint && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache -p kgtool
	cd build/lint && ../../$(BIN)/lint-imports ../../pyproject.toml --no-cache

# Adds the peers that the benchmarks compare with.
bench-env: .venv/installed-dev
	bash benchmarks/environment.sh

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/installed: pyproject.toml | $(BIN)/uv
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/uv
	$(INSTALL) --editable '.[dev]'
	touch $@ .venv/installed
