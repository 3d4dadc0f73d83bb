"""Write models as TFLite, ONNX and GPU shaders."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pisr.export.exporter import export

__all__ = ["export"]


def __getattr__(name: str) -> object:
    # On first use, so that the command's --help does not wait for OpenCV and LiteRT.
    if name != "export":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from pisr.export.exporter import export

    return export
