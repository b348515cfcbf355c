VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
BIN := .venv/bin
READY := .venv/.installed

.PHONY: study test test-cluster bench

# DATA reaches the shell as an environment variable, so any character in the path stays text.
study: export STUDY_DATA := $(value DATA)
study: $(READY)
	$(BIN)/python studies/ckb_search.py $${STUDY_DATA:+--data "$$STUDY_DATA"}

test: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n logical --maxprocesses 4 --dist loadfile --no-loadscope-reorder

bench: $(READY)
	$(BIN)/python benchmarks/run.py

# Needs root, iproute2, OpenSSH's server and rsync. Its network namespace has no way out.
test-cluster: $(READY)
	$(BIN)/pip install --quiet --editable '.[test-cluster]'
	unshare --net sh -c 'ip link set lo up && $(BIN)/pytest -q -m cluster tests/cluster'

$(READY): pyproject.toml .python-version
	[ -x $(BIN)/python$(VERSION) ] || $(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
