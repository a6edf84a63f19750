# Run as root, `demo` and `test` also use real mail servers: private ones, on loopback.
BIN := .venv/bin

.PHONY: setup demo test lint bench manuals deb deb-check

setup:
	scripts/setup

demo: $(BIN)/baleen
	$(BIN)/python -m demo

# Many tests wait for servers, so four workers are quicker even on two cores. They start
# the programs hundreds of times, so the source is compiled first.
test: $(BIN)/baleen
	$(BIN)/python -m compileall -q core milter trainer rigs bench
	$(BIN)/pytest --numprocesses 4 --dist loadfile

lint: $(BIN)/baleen
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(BIN)/baleen
	$(BIN)/python -m bench.peers

manuals: $(BIN)/baleen
	$(BIN)/python -m scripts.manuals
	$(BIN)/python -m scripts.reference

deb:
	scripts/deb

# Installs, upgrades and removes the package in a clean Debian. It needs root, and takes minutes.
deb-check: $(BIN)/baleen deb
	$(BIN)/pytest --verbose tests/install/check_package.py

# The checkout on another Python, from conda-forge, for BALEEN_VENVS: make build/python3.13
build/python%: pyproject.toml $(wildcard core/*/*/*.pyx)
	@command -v micromamba >/dev/null || { echo "$@ needs micromamba on the PATH" >&2; exit 1; }
	rm -rf $@
	micromamba create --quiet --yes --prefix $(CURDIR)/$@ --override-channels -c conda-forge \
		python=$* pip
	CPPFLAGS=-std=gnu17 $@/bin/pip install --quiet --root-user-action=ignore --editable . || \
		{ rm -rf $@; exit 1; }
	touch $@

$(BIN)/baleen:
	scripts/setup
