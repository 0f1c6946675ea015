PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
BUNDLE := widgets/graphlab_widgets/static/explorer.js
SOURCES := $(wildcard js/src/* js/src/*/* js/extension/package.json js/extension/s*/*)
TUTORIAL := $(patsubst examples/%,$(dir $(BUNDLE))tutorial/%,$(wildcard examples/*.ipynb))
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=2 --dist=loadgroup --no-loadscope-reorder
CONFORMANCE_TESTS := tests/interop/onnx/test_onnx_suite.py tests/interop/torch/test_opinfo.py
TORCH_TESTS := tests/interop/torch tests/analysis tests/cli tests/test_docs.py
NOTEBOOK_TESTS := tests/widgets tests/interop/tracing tests/test_examples.py
torch-oldest := "torch==2.9.0"
torch-newest := torch
# As in Colab's published package list, github.com/googlecolab/backend-info.
colab := "ipython==7.34.0" "ipywidgets==7.7.1" "ipykernel==6.17.1" "anywidget==0.9.21" \
	"traitlets==5.7.1" "jupyter_client==7.4.9" "numpy==2.1.3"
CUPY_TESTS := tests/backends/test_real_cupy.py

.PHONY: lab test test-js test-conformance test-slow test-versions test-gpu lint lint-python lint-js build bench screenshots docs site prerequisites test-tools

# Open the first notebook in JupyterLab. pip copied the extension, so name the latest build.
lab: $(VENV)/.lab build
	PATH="$(CURDIR)/$(BIN):$$PATH" JUPYTER_PATH="$(CURDIR)/js/dist" jupyter lab examples/01-one-neuron.ipynb $(LAB_ARGS)

test: $(VENV)/.dev build
	$(MAKE) --jobs=2 lint test-js test-tools
	$(PYTEST)

test-conformance: $(VENV)/.dev
	$(PYTEST) -m slow $(CONFORMANCE_TESTS)

test-slow: build test-tools $(VENV)/cupy
	@sh scripts/install-test-tools.sh "$(BIN)/python" firefox
	cd js && npm run check:extension
	$(BIN)/pytest -m slow $(addprefix --ignore=,$(CUPY_TESTS) $(CONFORMANCE_TESTS))
	PYTHONPATH=$(VENV)/cupy $(BIN)/pytest -m slow $(CUPY_TESTS)

# Each set of versions lies in a folder of its own, which goes before .venv's packages.
test-versions: build test-tools $(addprefix $(VENV)/versions/,torch-oldest torch-newest colab)
	PYTHONPATH=$(VENV)/versions/torch-oldest $(PYTEST) $(TORCH_TESTS)
	PYTHONPATH=$(VENV)/versions/torch-newest $(PYTEST) $(TORCH_TESTS)
	PYTHONPATH=$(CURDIR)/$(VENV)/versions/colab $(PYTEST) $(NOTEBOOK_TESTS)
	KERNEL_PACKAGES=$(CURDIR)/$(VENV)/versions/colab $(BIN)/pytest tests/browser/test_explorer.py

# With the machine's own Python, since one with a GPU may have no network, no Node and no Jupyter.
test-gpu:
	$(PYTHON) -m scripts.gpu_suite

test-js: $(VENV)/.dev js/node_modules/.installed
	cd js && npm test

lint: lint-python lint-js site

lint-python: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lint-js: $(VENV)/.dev $(BUNDLE)
	cd js && npm run check

build: $(BUNDLE) $(TUTORIAL)

bench: $(VENV)/.bench $(BUNDLE) test-tools
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.first_answer
	$(BIN)/python -m benchmarks.gpu
	$(BIN)/python -m benchmarks.chain
	$(BIN)/python -m benchmarks.loop
	$(BIN)/python -m benchmarks.partition
	$(BIN)/python -m benchmarks.saving
	$(BIN)/python -m benchmarks.startup
	$(BIN)/python -m benchmarks.torch_models
	$(BIN)/python -m benchmarks.large_steps
	$(BIN)/python -m benchmarks.diagnosis
	$(BIN)/python -m benchmarks.applied
	$(BIN)/python -m benchmarks.watch
	$(BIN)/python -m benchmarks.jax_import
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

# Saving a notebook changes only its copy in the tutorial, and builds nothing.
$(TUTORIAL): $(dir $(BUNDLE))tutorial/%: examples/% | $(BUNDLE)
	cp $< $@

# Enough of CuPy to read its names. It lies apart, so that PyTorch keeps its own CUDA packages.
$(VENV)/cupy: | $(BIN)/python
	$(BIN)/python -m pip install --no-deps --target $@ "cupy-cuda12x==14.3.*" cuda-pathfinder "cuda-bindings<13"

$(VENV)/versions/%: | $(BIN)/python
	$(BIN)/python -m pip install --no-compile --target $@.part --upgrade $($*)
	mv $@.part $@

$(BIN)/python: | prerequisites
	$(PYTHON) -m venv $(VENV)

# A file such as .dev marks the extra of that name as installed.
# pip must not run npm itself: that touches the lock file, and the next `make` would start over.
$(VENV)/.%: pyproject.toml | $(BIN)/python $(BUNDLE)
	HATCH_JUPYTER_BUILDER_SKIP_NPM=1 $(BIN)/python -m pip install --no-compile --editable ".[$*]"
	touch $@
