PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
BUNDLE := widgets/graphlab_widgets/static/explorer.js
SOURCES := $(wildcard js/src/* js/src/*/* js/extension/package.json js/extension/s*/* examples/*.ipynb)
CUPY_TESTS := tests/backends/test_real_cupy.py

.PHONY: lab test test-js test-slow lint lint-python lint-js build bench screenshots docs site prerequisites test-tools

# Open the first notebook in JupyterLab. pip copied the extension, so name the latest build.
lab: $(VENV)/.lab $(BUNDLE)
	PATH="$(CURDIR)/$(BIN):$$PATH" JUPYTER_PATH="$(CURDIR)/js/dist" jupyter lab examples/01-one-neuron.ipynb $(LAB_ARGS)

test: $(VENV)/.dev $(BUNDLE)
	$(MAKE) --jobs=2 lint test-js test-tools
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=2 --dist=loadgroup --no-loadscope-reorder

test-slow: $(BUNDLE) test-tools $(VENV)/cupy
	cd js && npm run check:extension
	$(BIN)/pytest -m slow --ignore $(CUPY_TESTS)
	PYTHONPATH=$(VENV)/cupy $(BIN)/pytest -m slow $(CUPY_TESTS)

test-js: js/node_modules/.installed
	cd js && npm test

lint: lint-python lint-js site

lint-python: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lint-js: $(BUNDLE)
	cd js && npm run check

build: $(BUNDLE)

bench: $(VENV)/.bench $(BUNDLE) test-tools
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.gpu
	$(BIN)/python -m benchmarks.chain
	$(BIN)/python -m benchmarks.loop
	$(BIN)/python -m benchmarks.partition
	$(BIN)/python -m benchmarks.saving
	$(BIN)/python -m benchmarks.startup
	$(BIN)/python -m benchmarks.torch_models
	$(BIN)/python -m benchmarks.diagnosis
	$(BIN)/python -m benchmarks.watch
	$(BIN)/python -m benchmarks.explorer
	$(BIN)/python -m benchmarks.opening
	$(BIN)/python -m benchmarks.tiles

screenshots: $(BUNDLE) test-tools
	$(BIN)/python -m scripts.screenshots

docs: $(VENV)/.dev
	$(BIN)/python -m scripts.op_reference

site: $(VENV)/.dev $(BUNDLE)
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env docs site

prerequisites:
	@sh scripts/check-prerequisites.sh "$(PYTHON)"

test-tools: $(VENV)/.dev
	@sh scripts/install-test-tools.sh "$(BIN)/python"

js/node_modules/.installed: js/package-lock.json | prerequisites
	cd js && npm ci
	touch $@

$(BUNDLE): js/node_modules/.installed js/build.mjs $(SOURCES)
	cd js && npm run build

# Enough of CuPy to read its names. It lies apart, so that PyTorch keeps its own CUDA packages.
$(VENV)/cupy: | $(BIN)/python
	$(BIN)/python -m pip install --no-deps --target $@ "cupy-cuda12x==14.3.*" cuda-pathfinder "cuda-bindings<13"

$(BIN)/python: | prerequisites
	$(PYTHON) -m venv $(VENV)

# A file such as .dev marks the extra of that name as installed.
$(VENV)/.%: pyproject.toml | $(BIN)/python js/node_modules/.installed
	$(BIN)/python -m pip install --no-compile --editable ".[$*]"
	touch $@
