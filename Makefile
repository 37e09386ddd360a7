# Each target installs what it needs into .venv.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile
INSTALL_PINNED := $(INSTALL) --constraint constraints.txt
OLD_PYTHON := The tests compare srdata with libraries that need Python 3.11 or later. \
	Run make clean, and give PYTHON=python3.11 or newer. On 3.10, make test-oldest tests the core.
PYTEST := $(BIN)/python -m pytest --numprocesses 2 --dist worksteal --durations 10

# Python compiles a module when it is first used, and keeps it. Compiling all of the frameworks would take minutes.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-oldest lint docs bench bench-gpu clean

demo: .venv/.core
	$(BIN)/srdata demo

# `make test SLOW=1` runs the slow tests too, in the same pass.
test: .venv/.dev
	$(PYTEST) $(if $(SLOW),,-m "not slow")

# The frameworks' own lower bounds are left out, since each takes gigabytes.
test-oldest:
	$(PYTHON) -m venv --clear build/oldest
	sed -nE 's/^ *(\w+ = )?([a-z0-9-]+)>=([0-9.]+).*/\2==\3/p' setup.cfg > build/oldest/bounds.txt
	build/oldest/bin/python -m pip install --quiet --constraint build/oldest/bounds.txt \
		--editable '.[albumentations,bfloat16,hdf5,heif,lmdb,parquet,s3,zarr]' \
		'boto3<1.35' 'datasets<2.19' 'moto[s3]' flask flask-cors pytest pytest-timeout pytest-xdist rasterio scipy webdataset
	build/oldest/bin/python -m pytest --numprocesses 2 -m "not slow" \
		--ignore tests/core/test_conventions.py --ignore tests/core/test_ranges.py \
		tests/core tests/sources tests/generate tests/pipeline_files

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.dev
	$(BIN)/python -m docs.api
	$(BIN)/mkdocs build

bench: .venv/.bench
	$(BIN)/python -m benchmarks

bench-gpu: .venv/.dev
	$(BIN)/python -m benchmarks.gpu --write

clean:
	rm -rf .venv build dist srdata-demo *.egg-info .*_cache

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.core: setup.cfg | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/.dev: setup.cfg constraints.txt | $(BIN)/python
	@$(BIN)/python -c 'import sys; sys.version_info < (3, 11) and sys.exit("$(OLD_PYTHON)")'
	$(INSTALL_PINNED) --editable '.[dev]'
	touch $@

.venv/.bench: .venv/.dev
	$(INSTALL_PINNED) --editable '.[dev,bench]'
	touch $@
