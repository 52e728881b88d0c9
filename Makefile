PYTHON ?= python3
DATA ?= ../shared/data
BIN := .venv/bin
INSTALLED := .venv/.installed
# That peer needs an older scikit-learn.
ROBPCA := build/robpca

.PHONY: install demo bench reproduce docs test lint

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/python examples/demo.py build/demo

# About half an hour. Run nothing else meanwhile.
bench: install
	$(BIN)/python -m pip install --quiet --editable ".[peers]"
	$(PYTHON) -m venv $(ROBPCA)
	$(ROBPCA)/bin/python -m pip install --quiet --editable . robpy
	$(BIN)/python benchmarks/tilt_speed.py
	$(BIN)/python benchmarks/audit_speed.py
	$(BIN)/python benchmarks/table_size.py
	$(ROBPCA)/bin/python benchmarks/robust_pca.py $(DATA)
	$(BIN)/python benchmarks/monitor_speed.py $(DATA) --most-rows 100000
	$(BIN)/python benchmarks/scan_speed.py $(DATA)
	$(BIN)/python benchmarks/kp_speed.py $(DATA) --count 8
	$(BIN)/python benchmarks/attack_speed.py $(DATA) --count 4
	$(BIN)/python benchmarks/service.py $(DATA)
	$(BIN)/python benchmarks/interfaces.py $(DATA)

reproduce: install
	$(BIN)/python benchmarks/reproduce_jere.py $(DATA)

docs: install
	$(BIN)/mkdocs build --strict

test: install
	$(BIN)/python -m pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
