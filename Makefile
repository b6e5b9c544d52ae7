# DATA names a corpus and ARGS adds keys:  make train DATA=tickets.csv ARGS="train.epochs=5"
PYTHON ?= python3
BIN := .venv/bin
GPU := $(shell nvidia-smi -L >/dev/null 2>&1 && echo ,gpu)
INSTALLED := .venv/installed$(GPU)
TRAINING_INSTALLED := .venv/installed-training$(GPU)
CLUSTER_INSTALLED := .venv/installed-cluster
# The path travels in the environment, so that the shell never interprets it.
export CORPUS := $(value DATA)
unexport DATA
KEYS = $(if $(value DATA),"data.path=$$CORPUS") $(ARGS)

.PHONY: train shard tensorboard bench accuracy test test-slow test-targets test-encoder test-cluster test-integrations faults gpu-check lint install lock

train: $(TRAINING_INSTALLED)
	@$(BIN)/python -m textclf.train $(KEYS)

shard: $(TRAINING_INSTALLED)
	@$(BIN)/python -m textclf.shard $(KEYS)

# Importing TensorFlow through textclf keeps its start-up log off the screen.
tensorboard: $(TRAINING_INSTALLED)
	@$(BIN)/python -c 'import textclf.members.lstm.tensorflow, tensorboard.main as t; t.run_main()' --logdir outputs $(ARGS)

# PyTorch is a rival when it is installed: .venv/bin/pip install torch
bench: install
	@$(BIN)/python -m benchmarks $(if $(value DATA),--data "$$CORPUS") $(ARGS)

accuracy: install
	@$(BIN)/python -m benchmarks.accuracy $(ARGS)

test: install
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile $(ARGS)

test-slow: install
	$(BIN)/python -m pytest --numprocesses 2 --dist worksteal -m "slow and not faults" $(ARGS)

test-targets: install
	$(BIN)/python -m pytest --numprocesses 2 -m targets tests/members/lstm/native $(ARGS)

# pip and not uv, so that a CPU build of PyTorch is taken where pip is set up to find one.
test-encoder: install
	$(BIN)/python -m pip install --quiet --constraint requirements.lock torch transformers onnxscript sentence-transformers
	$(BIN)/python -m pytest --numprocesses 2 -m encoder $(ARGS)

test-cluster: $(CLUSTER_INSTALLED)
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile -m cluster $(ARGS)

# The libraries get the package without TensorFlow, in an environment of their own. Spark needs Java.
test-integrations: install
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .venv/integrations
	$(BIN)/uv pip install --quiet --python .venv/integrations/bin/python --constraints requirements.lock \
		--reinstall-package textclf-lite "./lite[fast]" duckdb polars pyspark pandas pyarrow mlflow-skinny alembic
	$(BIN)/python -m pytest -m integrations $(ARGS)

faults: install
	$(BIN)/python -m pytest --numprocesses 2 --dist worksteal -m faults $(ARGS)

# It installs nothing, and takes .venv if there is one.
gpu-check:
	@$(if $(wildcard $(BIN)/python),$(BIN)/python,$(PYTHON)) -m benchmarks.gpu_check $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

install: $(INSTALLED)

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "textclf needs Python 3.11 or newer. Name one with: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

$(TRAINING_INSTALLED): pyproject.toml requirements.lock | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python \
		--constraints requirements.lock --editable ".$(if $(GPU),[gpu])"
	@touch $@

$(INSTALLED): $(TRAINING_INSTALLED)
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python \
		--constraints requirements.lock --editable ".[dev$(GPU)]"
	@touch $@

$(CLUSTER_INSTALLED): $(INSTALLED)
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python \
		--constraints requirements.lock --editable ".[dev-cluster]"
	@touch $@

# h5py is left to TensorFlow, whose wheels ask for another version on Python 3.14.
lock: | $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-annotate \
		--no-emit-package h5py --custom-compile-command "make lock" \
		--output-file requirements.lock pyproject.toml
