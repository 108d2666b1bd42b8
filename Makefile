PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
INSTALLED := .venv/installed
# Stages run `python`, which must be the environment's.
export PATH := $(BIN):$(PATH)
export DVC_NO_ANALYTICS := 1
export HF_HUB_DISABLE_TELEMETRY := 1

.PHONY: install repro paper test lint format

install: $(INSTALLED)

$(INSTALLED): requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	"$(BIN)/pip" install --quiet --requirement requirements.txt --editable .
	touch $@

repro: install
	"$(BIN)/dvc" repro

# Adds the corpora to params.yaml and runs them. `make paper FROM=DIR` takes downloaded files.
CORPORA := twitter snippets tagmynews
paper: install $(CORPORA:%=data/raw/%.csv)
	"$(BIN)/dvc" exp run $(foreach name,$(CORPORA),-S ++corpora.$(name).path=data/raw/$(name).csv)

data/raw/%.csv: | install
	"$(BIN)/tokgraph" fetch $* $(if $(FROM),--from "$(FROM)")

test: install
	"$(BIN)/pytest" --numprocesses 2 --dist loadgroup

lint: install
	"$(BIN)/ruff" check
	"$(BIN)/ruff" format --check
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

format: install
	"$(BIN)/ruff" check --fix --quiet
	"$(BIN)/ruff" format
	"$(BIN)/python" scripts/stage_code.py
