"""How files are written."""

from dataclasses import dataclass
from pathlib import Path

from pisr.runtime.errors import PisrError

DEFAULT_MAX_MEGAPIXELS = 1000
ENCODERS = {
    "h264": "libx264",
    "hevc": "libx265",
    "av1": "libsvtav1",
    "vp9": "libvpx-vp9",
    "ffv1": "ffv1",
}


@dataclass(frozen=True, kw_only=True)
class Options:
    force: bool = False
    strip: bool = False
    compare: bool = False
    quality: int | None = None
    codec: str | None = None
    crf: int | None = None
    max_megapixels: int = DEFAULT_MAX_MEGAPIXELS

    def check_size(self, source: Path, width: int, height: int, frames: int = 1) -> None:
        """Refuse an output past the limit. An animation's frames count together."""
        megapixels = width * height * frames / 1e6
        if megapixels > self.max_megapixels:
            raise PisrError(
                f"{source} would become {megapixels:.0f} megapixels, over the limit of "
                f"{self.max_megapixels}; raise it with --max-megapixels"
            )
