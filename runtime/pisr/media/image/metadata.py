"""All that an image file holds besides its pixels."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from pisr.media.check import Size
from pisr.media.image import exif, xmp

# The name of each field of Metadata in messages.
KINDS = {
    "icc": "ICC profile",
    "cicp": "HDR or colour tag",
    "exif": "EXIF",
    "xmp": "XMP",
    "iptc": "IPTC",
    "comments": "comment",
    "dpi": "resolution",
}
# The PNG chunks that, like cICP, say how the samples look.
COLOUR_CHUNKS = (b"gAMA", b"cHRM", b"sRGB", b"mDCV", b"cLLI", b"mDCv", b"cLLi")


class Block(NamedTuple):
    """Data that only one format holds, and that is copied as it is."""

    kind: str  # its name in messages; empty if its loss is not worth a note
    codec: str = ""  # the module that can write it back, if any
    name: bytes = b""  # such as a chunk's type
    body: bytes = b""


@dataclass(frozen=True, kw_only=True)
class Metadata:
    icc: bytes = b""
    cicp: bytes = b""  # primaries, transfer, matrix and range, as in PNG's cICP chunk
    exif: bytes = b""  # from its TIFF header on
    xmp: bytes = b""
    iptc: bytes = b""  # Photoshop's resource blocks
    comments: tuple[str, ...] = ()
    dpi: tuple[float, float] | None = None
    blocks: tuple[Block, ...] = ()

    def __post_init__(self) -> None:
        # A CMYK profile is applied in decoding, and viewers ignore a damaged one.
        if self.icc and self.icc[16:20] not in (b"RGB ", b"GRAY"):
            object.__setattr__(self, "icc", b"")
        object.__setattr__(self, "comments", tuple(filter(None, self.comments)))
        if self.exif and not self.dpi:
            object.__setattr__(self, "dpi", exif.dots_per_inch(self.exif))

    def kinds(self) -> list[str]:
        found = [kind for name, kind in KINDS.items() if getattr(self, name)]
        if self.exif and not exif.has_content(self.exif):
            found.remove(KINDS["exif"])
        return found + list(dict.fromkeys(block.kind for block in self.blocks if block.kind))

    def blocks_for(self, codec: str) -> list[Block]:
        return [block for block in self.blocks if block.codec == codec]

    def resized(self, orientation: int, old: Size, new: Size) -> "Metadata":
        """For the image turned upright, where its size is `old`, and then resized to `new`."""
        return replace(
            self,
            exif=exif.resized(self.exif, orientation, old, new),
            xmp=xmp.resized(self.xmp, orientation, old, new),
            dpi=self.dpi[::-1] if self.dpi and orientation > 4 else self.dpi,
        )

    def stripped(self) -> "Metadata":
        """Only what is needed to show the image as it was, once an ICC profile is applied."""
        if self.icc and not self.cicp:
            blocks = []  # the profile overrode them
        else:
            blocks = [block for block in self.blocks if block.name in COLOUR_CHUNKS]
        stretched = self.dpi and abs(self.dpi[0] / self.dpi[1] - 1) > 0.01
        return Metadata(cicp=self.cicp, dpi=self.dpi if stretched else None, blocks=tuple(blocks))


def dots_per_inch(across: float, down: float, per_inch: float | None) -> tuple[float, float] | None:
    """From dots per unit. With no unit, the two numbers give only the shape of a pixel."""
    if not (across > 0 and down > 0) or (per_inch is None and across == down):
        return None
    factor = per_inch or 72 / min(across, down)
    return across * factor, down * factor
