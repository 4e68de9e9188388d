PYTHON ?= python3
BIN := .venv/bin
LOWEST := .venv/lowest
PIP := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt
INSTALL ?= $(PIP)
# The tests start hundreds of Pythons, which without bytecode would each compile zslray.
TEST_ENV := PYTHONDONTWRITEBYTECODE= OMP_NUM_THREADS=1
# A file's tests share their fixtures, and a process's tests share one Ray. Tests often wait for Ray,
# so it takes three processes to keep two cores busy.
PYTEST := pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder --durations 20

.PHONY: install demo ui test test-all test-tools test-lowest lint gpu-check

install: .venv/installed

demo: .venv/installed
	$(BIN)/zslray demo

ui: .venv/installed
	$(BIN)/zslray ui

test: .venv/installed-dev
	$(TEST_ENV) $(BIN)/$(PYTEST)

# The slow tests as well. With ONLY=slow, those alone.
test-all: test-tools
	$(TEST_ENV) PATH="$(CURDIR)/.venv/tools/bin:$$PATH" $(BIN)/$(PYTEST) -m "$(ONLY)"

test-tools: .venv/installed-dev
	.ci/install-tools

# The quick tests on the lowest version of each dependency. PyPI's PyTorch takes about 5 GB.
test-lowest: $(LOWEST)/installed
	$(TEST_ENV) $(LOWEST)/bin/$(PYTEST)

# It installs nothing, so that it runs wherever there is a PyTorch with CUDA.
gpu-check:
	$(firstword $(wildcard $(BIN)/python) $(PYTHON)) -m benchmarks.gpu_check

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# PyTorch goes first and by pip, whose settings choose its build. Whatever INSTALL is keeps it.
.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(PIP) --no-compile uv "$$(grep '^torch==' constraints.txt)"
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(INSTALL) --editable '.[dev,images]'
	touch $@

# pip can't ask for the lowest versions, and uv can.
$(LOWEST)/installed: pyproject.toml
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/pip install --quiet --disable-pip-version-check uv hypothesis pytest pytest-xdist
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct \
		--editable '.[heic,images]'
	touch $@
