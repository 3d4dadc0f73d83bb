# Each target sets up what it needs, under .venv and build.
PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/build/tools/bin:$(PATH)

.PHONY: demo test test-arm test-c test-android test-gpu test-onnx2tf lint models timings

.venv/ready: EXTRAS = dev
.venv-onnx2tf/ready: EXTRAS = onnx2tf,export
.venv/ready .venv-onnx2tf/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --constraint constraints.txt --editable '.[$(EXTRAS)]' pytest
	touch $@

demo: .venv/ready
	$(BIN)/pisr-export --format tflite -o build/demo/small-x2.tflite
	$(BIN)/pisr-bench --device cpu
	$(BIN)/python -c "from PIL import Image; from skimage.data import astronaut; \
	  Image.fromarray(astronaut()).reduce(2).save('build/demo/photo.png')"
	$(BIN)/pisr-upscale build/demo/photo.png --model build/demo/small-x2.tflite --compare --force \
	  -o build/demo/before-after.png

test: .venv/ready
	$(BIN)/pytest -n auto --maxprocesses 4

test-arm test-c test-android test-gpu: test-%: .venv/ready
	.ci/install $*
	$(BIN)/pytest -m $*

test-onnx2tf: .venv-onnx2tf/ready
	.ci/install onnx2tf
	.venv-onnx2tf/bin/pytest -m onnx2tf tests/export/test_onnx2tf.py

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --no-explicit-package-bases benchmarks/timings/*.py
	$(BIN)/lint-imports

# Rewrite the bundled .tflite files from the bundled checkpoints.
models: .venv/ready
	$(BIN)/python -m pisr.export.bundle

# Rewrite docs/timings.md, or only some of its groups: make timings ONLY="library video"
timings: .venv/ready
	$(BIN)/python benchmarks/timings $(ONLY)
