"""The check of each output against its input, made before the output takes its name."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from pisr.runtime.errors import PisrError

Size = tuple[int, int]  # (width, height)


@dataclass(frozen=True, kw_only=True)
class Contents:
    """What a file holds, as far as its headers and counts tell."""

    size: Size
    frames: int = 1  # or pages
    duration_s: float | None = None
    alpha: bool = False
    bits: int = 8
    # Other streams and kinds of metadata, in the user's words, such as "audio" or "EXIF".
    # A kind is repeated for each one that there is.
    extras: tuple[str, ...] = ()


def check_output(
    name: object,
    expected: Contents,
    found: Contents,
    excused: Mapping[str, str],
    slack_s: float = 0,
) -> list[str]:
    """Compare the output `name` with its input, whose size in `expected` is the enlarged one.

    `excused` maps each thing that the format cannot hold to a note that says so. Its keys are
    "frames", "duration", "alpha", "bits" and the names of extras. Returns the notes for what is
    missing. Any other loss is an error.
    """
    lost = {}
    if found.size != expected.size:
        lost["size"] = "it is {}x{}, not {}x{}".format(*found.size, *expected.size)
    if found.frames != expected.frames:
        lost["frames"] = f"it has {found.frames} of {expected.frames} frames"
    wanted_s, found_s = expected.duration_s, found.duration_s or 0
    if wanted_s is not None and abs(found_s - wanted_s) > slack_s:
        lost["duration"] = f"it lasts {found_s:.2f} s, not {wanted_s:.2f} s"
    if expected.alpha and not found.alpha:
        lost["alpha"] = "it has no transparency"
    if found.bits < expected.bits:
        lost["bits"] = f"it has {found.bits} bits, not {expected.bits}"
    for kind in Counter(expected.extras) - Counter(found.extras):
        lost[kind] = f"its {kind} is missing"
    if faults := [fault for key, fault in lost.items() if key not in excused]:
        raise PisrError(
            f"{name} was not written, since it would not match its input: {', and '.join(faults)}; "
            "check that the input is whole, or choose another format"
        )
    return list(dict.fromkeys(excused[key] for key in lost))
