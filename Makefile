# Needs Python 3.14. Everything is installed in .venv, and nowhere else.

PYTHON ?= python$(file < .python-version)
BIN := .venv/bin

EXTRAS := mic dashboard mqtt wyoming report

.PHONY: demo test soak fuzz lint container test-container $(EXTRAS)

demo: .venv/.has-core
	$(BIN)/spkd demo

# Tests that need PortAudio, a broker, a browser or real speech are skipped without them.
# As in the commands, BLAS gets one thread, since its matrices are small.
test: .venv/.has-test
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest $(PYTEST_FLAGS)

# Hours of sped-up audio through a real daemon. It fails if memory grows or audio is dropped.
soak: .venv/.has-test
	$(BIN)/python -m benchmarks.soak $(SOAK_FLAGS)

# Generated requests to the HTTP API. It fails on an answer that the API's description rules out.
fuzz: .venv/.has-test
	$(BIN)/pytest --capture no tests/web/fuzz.py

# Podman keeps the health check only in Docker's format.
container:
	podman build --format docker --tag spkd $(CONTAINER_FLAGS) .

test-container: container .venv/.has-test
	$(BIN)/pytest tests/container/image.py $(PYTEST_FLAGS)

lint: .venv/.has-test .venv/.has-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# `mic` needs a compiler and PortAudio: sudo apt install portaudio19-dev python3-dev gcc
$(EXTRAS): %: .venv/.has-%

.venv/.has-core: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/.has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@ .venv/.has-core

$(BIN)/pip:
	@command -v $(PYTHON) >/dev/null || { echo 'spkd needs $(PYTHON); pyenv or uv can install it'; exit 1; }
	$(PYTHON) -m venv .venv
