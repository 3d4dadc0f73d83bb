"""The file formats, by the endings of their names, and what each image format can hold."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ImageFormat:
    name: str
    max_side: int
    alpha: bool = True
    deep: bool = False  # more than 8 bits
    frames: bool = True
    metadata: bool = True


_JPEG = ImageFormat("JPEG", 65500, alpha=False, frames=False)
_TIFF = ImageFormat("TIFF", 10_000_000, deep=True)
_PNG = ImageFormat("PNG", 10_000_000, deep=True)
WRITABLE = {
    ".png": _PNG,
    ".apng": _PNG,
    ".jpg": _JPEG,
    ".jpeg": _JPEG,
    ".jfif": _JPEG,
    ".webp": ImageFormat("WebP", 16383),
    ".tif": _TIFF,
    ".tiff": _TIFF,
    ".bmp": ImageFormat("BMP", 1_000_000, alpha=False, frames=False, metadata=False),
    ".gif": ImageFormat("GIF", 65535, metadata=False),
    ".avif": ImageFormat("AVIF", 16384, deep=True),
}
VIDEO_WRITABLE = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".wmv")

# What is written by default for files that are only read.
IMAGE_STAND_INS = {".mpo": ".jpg", ".heic": ".png", ".heif": ".png"}
VIDEO_STAND_INS = dict.fromkeys(
    (".3gp", ".avi", ".flv", ".m2ts", ".mpeg", ".mpg", ".mts", ".ogv", ".ts", ".y4m"),
    ".mkv",
)
IMAGE_SUFFIXES = {*WRITABLE, *IMAGE_STAND_INS}
VIDEO_SUFFIXES = {*VIDEO_WRITABLE, *VIDEO_STAND_INS}


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def files_below(root: Path, suffixes: set[str]) -> list[Path]:
    """In order of name. Hidden files and folders, such as macOS's `._` twins, are passed over."""
    return sorted(
        path
        for path in root.rglob("*")
        if path.suffix.lower() in suffixes
        and not any(part.startswith(".") for part in path.relative_to(root).parts)
        and not path.is_dir()
    )
