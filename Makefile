# Every target does its own set-up, in .venv. `make help` lists them.

# The demo runs on your photos only when DATA is given on the command line.
DEMO_HAS_DATA := $(filter command line,$(origin DATA))

include make/text.mk

VENV ?= .venv
HOST_PYTHON ?= python3
PYTHON := $(call quoted,$(VENV)/bin/python)
NBNN := $(call quoted,$(VENV)/bin/nbnn)
OUT ?= out

.DEFAULT_GOAL := help
.DELETE_ON_ERROR:
.PHONY: help setup setup-deep demo test test-quick test-install lint format check kills scale bench docs clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9 -]+:.*## /{printf "  %-17s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

$(VENV)/bin/python:
	$(HOST_PYTHON) -m venv $(call quoted,$(VENV))

# Installing again also rebuilds the kernels.
$(VENV)/.installed: pyproject.toml $(wildcard nbnn_cli/*/kernel/*) | $(VENV)/bin/python
	$(PYTHON) -m pip install --quiet --disable-pip-version-check -e ".[demo]"
	touch $(call quoted,$@)

$(VENV)/.installed-%: pyproject.toml | $(VENV)/.installed
	$(PYTHON) -m pip install --quiet --disable-pip-version-check -e ".[$*]"
	touch $(call quoted,$@)

setup: $(VENV)/.installed ## Install the toolkit

setup-deep: setup $(VENV)/.installed-deep ## Also install PyTorch, for a GPU and for networks that ONNX Runtime does not run

demo: setup ## Show each main job on sample photos, or label yours with DATA=folder
	$(PYTHON) -m scripts.demo $(if $(DEMO_HAS_DATA),--data $(call quoted,$(DATA))) --out $(call quoted,$(OUT)/demo)

test: setup $(VENV)/.installed-test ## Run the tests. Those on public data sets need NBNN_DATA=folder
	$(PYTHON) -m pytest --numprocesses auto --maxprocesses 8

# All but the tests that run many commands, a browser or the real network. One contract still covers every kind of model.
QUICK_TESTS := $(addprefix tests/,api features heads inputs learning model runtime scoring storage \
	bayes/test_classifier.py bayes/test_tables.py search/test_approximate.py stages/test_pipeline.py)

test-quick: setup $(VENV)/.installed-test ## Run the quick tests, in about two minutes
	NBNN_DATA= $(PYTHON) -m pytest --numprocesses auto --maxprocesses 8 $(QUICK_TESTS)

test-install: setup $(VENV)/.installed-test ## Install the last commit from a wheel, an sdist, a git URL and with conda, also at the lowest versions, and run it
	$(PYTHON) -m pytest tests/clean_install.py

lint: setup $(VENV)/.installed-lint ## Check the style, the types and the layers
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy
	$(call quoted,$(VENV)/bin/lint-imports)

format: setup $(VENV)/.installed-lint ## Format the code
	$(PYTHON) -m ruff format .
	$(PYTHON) -m ruff check --fix .

check: lint test ## What CI runs
	$(MAKE) --no-print-directory --jobs 2 test-install reproduce-quick

kills: setup ## Kill the commands at 1,000 random moments, and check that nothing is lost
	$(PYTHON) -m scripts.kills --out $(call quoted,$(OUT)/kills)

scale: setup ## Compare the time and memory of 20,000 photos with those of 2,000
	$(PYTHON) -m scripts.scale --out $(call quoted,$(OUT)/scale)

# faiss bundles an OpenBLAS that falls back to slow code on x86 CPUs newer than itself.
BLAS_CORE ?= $(if $(filter x86_64,$(shell uname -m)),Haswell)

# OpenVINO depends on a telemetry package, and runs without it.
$(VENV)/.installed-openvino: | $(VENV)/.installed
	$(PYTHON) -m pip install --quiet --disable-pip-version-check --no-deps "openvino>=2025"
	touch $(call quoted,$@)

bench: setup $(VENV)/.installed-bench $(VENV)/.installed-openvino ## Time nbnn beside its peers, and write the results. ONLY=network picks a section
	OPENBLAS_CORETYPE=$(call quoted,$(BLAS_CORE)) $(PYTHON) -m scripts.bench --data $(call quoted,$(DATA_DIR)) --out $(call quoted,$(OUT)) \
		$(if $(ONLY),--only $(call quoted,$(ONLY)))
	$(MAKE) --no-print-directory -o setup results

docs: setup ## Generate docs/commands.md from the commands' help
	$(PYTHON) -m scripts.command_reference

clean: ## Remove build products and caches, but no results
	rm -rf build dist *.egg-info .*_cache .hypothesis

include make/reproduce.mk
