# Each target sets up what it needs, under .venv and build.
PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/build/tools/bin:$(PATH)

.PHONY: demo test test-arm test-c test-android test-gpu test-onnx2tf test-shaders test-web lint models timings

.venv/ready: EXTRAS = dev
.venv-onnx2tf/ready: EXTRAS = onnx2tf,export
.venv/ready .venv-onnx2tf/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --constraint constraints.txt --editable '.[$(EXTRAS)]' pytest
	touch $@

runtime/web/node_modules/ready: runtime/web/package-lock.json
	.ci/install node
	npm ci --prefix runtime/web --silent
	touch $@

demo: .venv/ready
	$(BIN)/pisr-export --format tflite -o build/demo/small-x2.tflite
	$(BIN)/pisr-bench --device cpu
	$(BIN)/python -c "from PIL import Image; from skimage.data import astronaut; \
	  Image.fromarray(astronaut()).reduce(2).save('build/demo/photo.png')"
	$(BIN)/pisr-upscale build/demo/photo.png --model build/demo/small-x2.tflite --compare --force \
	  -o build/demo/before-after.png
	$(BIN)/pisr-export --format web --force -o build/demo/site
	@echo "To try it in a browser, run this and open http://localhost:8000:"
	@echo "  $(PYTHON) -m http.server --bind 127.0.0.1 --directory build/demo/site"

test: .venv/ready
	$(BIN)/pytest -n auto --maxprocesses 4

test-arm test-c test-android test-gpu test-shaders test-web: test-%: .venv/ready
	.ci/install $*
	$(BIN)/pytest -m $*

test-onnx2tf: .venv-onnx2tf/ready
	.ci/install onnx2tf
	.venv-onnx2tf/bin/pytest -m onnx2tf tests/export/test_onnx2tf.py

lint: .venv/ready runtime/web/node_modules/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --no-explicit-package-bases benchmarks/timings/*.py
	$(BIN)/lint-imports
	npm run --prefix runtime/web --silent lint

# Rewrite the bundled .tflite files from the bundled checkpoints.
models: .venv/ready
	$(BIN)/python -m pisr.export.bundle

# Rewrite docs/timings.md, or only some of its groups: make timings ONLY="library video"
timings: .venv/ready
	$(BIN)/python benchmarks/timings $(ONLY)
