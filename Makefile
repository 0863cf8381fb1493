PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
RUN := $(BIN)/voirdire run --out study

# .ci/run puts here the programs that tests need.
export PATH := $(CURDIR)/.tools/ollama/bin:$(CURDIR)/.tools/llama/bin:$(CURDIR)/.tools/links:$(PATH)

.PHONY: demo test test-install lint bench

demo: .venv/local
	$(RUN) policy --limit 60 > /dev/null
	$(RUN) intake --limit 3 > /dev/null
	$(RUN) jury --limit 2 --where ideology=very_liberal --where ideology=very_conservative --verdicts-only > /dev/null
	$(RUN) rights --limit 12 > /dev/null
	$(BIN)/voirdire report study

test: .venv/dev
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

test-install: .venv/dev
	$(BIN)/python -m pytest -m install --numprocesses 2 --dist loadgroup tests/install

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Installs the peers, which needs node and npm. With no POLICYBENCH=FOLDER, the data is downloaded.
bench: .venv/dev
	@$(BIN)/python benchmarks/side_by_side.py $(POLICYBENCH)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/local: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[local]"
	touch $@

.venv/dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[train,ray,inspect,dev]"
	touch $@ .venv/local
