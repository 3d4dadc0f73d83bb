"""The exported forms of a model that the benchmark knows."""

from typing import Literal, NamedTuple

from pisr.runtime.catalog import InputKind


class Variant(NamedTuple):
    file_format: Literal["tflite", "onnx"]
    precision: Literal["int8", "float16", "float32"]
    kind: InputKind = "rgb"

    @property
    def is_bundled(self) -> bool:
        """Whether the bundled models come in this form."""
        return (self.file_format, self.precision) == ("tflite", "int8")


VARIANTS = {
    "tflite-int8": Variant("tflite", "int8"),  # what Upscaler(name) runs on RGB
    "tflite-float16": Variant("tflite", "float16"),
    "tflite-float32": Variant("tflite", "float32"),
    "onnx-int8": Variant("onnx", "int8"),
    "onnx-float32": Variant("onnx", "float32"),
    "tflite-int8-luma": Variant("tflite", "int8", "luma"),  # and on grey images and YUV frames
}
