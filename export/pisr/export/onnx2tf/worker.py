"""The conversion itself, run as a process of its own in a scratch folder.

onnx2tf rewrites its input, reads and writes the working folder, prints a great deal and may exit.
It reads model.onnx and patches.npy, and writes model.tflite.
"""

import sys
from pathlib import Path

import numpy as np
import onnx2tf
import tensorflow as tf


def main(precision: str) -> None:
    patches = np.load("patches.npy")
    # onnx2tf downloads sample images unless it finds this file.
    samples = np.random.default_rng(0).random((20, 128, 128, 3), np.float32)
    np.save("calibration_image_sample_data_20x128x128x3_float32.npy", samples)
    # Its strict mode runs trial inferences, and the caller verifies the result anyway.
    model = onnx2tf.convert(
        "model.onnx", disable_strict_mode=True, disable_model_save=True, non_verbose=True
    )
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    if precision != "float32":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if precision == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if precision == "int8":
        converter.representative_dataset = lambda: ([p[None] / np.float32(255)] for p in patches)
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        converter.inference_input_type = converter.inference_output_type = tf.uint8
    Path("model.tflite").write_bytes(converter.convert())


if __name__ == "__main__":
    main(sys.argv[1])
