"""Where the chroma samples of a video frame lie."""

from typing import Literal

Siting = Literal["left", "center", "topleft"]
# Whether chroma samples sit on their first luma sample, down and across.
COSITED: dict[Siting, tuple[bool, bool]] = {
    "left": (False, True),
    "center": (False, False),
    "topleft": (True, True),
}
