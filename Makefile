PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
STORMS ?= 2
CASES ?= 1000
FUZZ ?= 20
WORKERS ?= auto

.PHONY: demo test quick lint storm scheduler fuzz upgrade compare benchmark docs picture constraints

demo: $(VENV)/demo.stamp
	$(BIN)/reconcile demo

test: $(VENV)/dev.stamp
	FUZZ=1 $(BIN)/pytest --numprocesses=$(WORKERS)

quick: $(VENV)/dev.stamp
	$(BIN)/pytest --numprocesses=$(WORKERS) -m "not servers"

lint: $(VENV)/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

storm: $(VENV)/dev.stamp
	STORMS=$(STORMS) $(BIN)/pytest --capture=no tests/proofs/test_storm.py

scheduler: $(VENV)/dev.stamp
	CASES=$(CASES) $(BIN)/pytest --capture=no tests/proofs/test_scheduler.py

fuzz: $(VENV)/dev.stamp
	FUZZ=$(FUZZ) $(BIN)/pytest --numprocesses=$(WORKERS) tests/proofs/test_fuzz.py tests/placement/test_properties.py

upgrade: $(VENV)/dev.stamp
	$(BIN)/pytest tests/compatibility/live_upgrade.py

compare: $(VENV)/dev.stamp
	$(BIN)/python -m tests.compatibility.compare $(APPS)

benchmark: $(VENV)/dev.stamp
	$(BIN)/python -m benchmarks $(ONLY)

docs: $(VENV)/dev.stamp
	$(BIN)/python -m tests.docs.reference

picture: $(VENV)/dev.stamp
	$(BIN)/python -m tests.support.picture docs/page.png

# Pins the newest versions that pyproject.toml allows.
constraints:
	$(PYTHON) -m venv --clear $(VENV)
	$(BIN)/pip install --quiet --editable '.[sandbox,aws,gcp,azure,dev]'
	$(BIN)/pip freeze --exclude-editable > constraints.txt

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "Python 3.11 or later is needed: make PYTHON=...")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/demo.stamp: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[sandbox]'
	@touch $@

$(VENV)/dev.stamp: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[sandbox,aws,gcp,azure,dev]'
	@touch $@
