"""The exported forms of a model that the benchmark knows."""

from typing import Literal, NamedTuple

from pisr.runtime.catalog import InputKind


class Variant(NamedTuple):
    file_format: Literal["tflite", "onnx"]
    precision: Literal["int8", "float16", "float32"]
    kind: InputKind = "rgb"


VARIANTS = {
    "tflite-int8": Variant("tflite", "int8"),
    "tflite-float16": Variant("tflite", "float16"),
    "tflite-float32": Variant("tflite", "float32"),
    "onnx-int8": Variant("onnx", "int8"),
    "onnx-float32": Variant("onnx", "float32"),
    "tflite-int8-luma": Variant("tflite", "int8", "luma"),  # what Upscaler(name) runs
}
