PYTHON ?= python3
BIN := .venv/bin
LOWEST := .venv/lowest
PIP := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt
# A file's tests share their fixtures, and a process's tests share one Ray.
PYTEST := pytest --numprocesses 2 --dist loadfile

.PHONY: install demo ui test test-all test-lowest lint gpu-check

install: .venv/installed

demo: .venv/installed
	$(BIN)/zslray demo

ui: .venv/installed
	$(BIN)/zslray ui

test: .venv/installed-dev
	$(BIN)/$(PYTEST)

# The slow tests as well. With ONLY=slow, those alone.
test-all: .venv/installed-dev
	.ci/install-tools
	PATH="$(CURDIR)/.venv/tools/bin:$$PATH" $(BIN)/$(PYTEST) -m "$(ONLY)"

# The quick tests on the lowest version of each dependency. PyPI's PyTorch takes about 5 GB.
test-lowest: $(LOWEST)/installed
	$(LOWEST)/bin/$(PYTEST)

# It installs nothing, so that it runs wherever there is a PyTorch with CUDA.
gpu-check:
	$(firstword $(wildcard $(BIN)/python) $(PYTHON)) -m benchmarks.gpu_check

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# PyTorch goes first and alone, so that the resolver never fetches another build of it.
.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(PIP) "$$(grep '^torch==' constraints.txt)"
	$(PIP) --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(PIP) --editable '.[dev,images]'
	touch $@

# pip can't ask for the lowest versions, and uv can.
$(LOWEST)/installed: pyproject.toml
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/pip install --quiet --disable-pip-version-check uv hypothesis pytest pytest-xdist
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct \
		--editable '.[images]'
	touch $@
