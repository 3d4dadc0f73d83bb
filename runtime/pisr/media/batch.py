"""Upscale a list of files, and say what happened to each."""

import sys
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import groupby

from pisr.media import formats
from pisr.media.options import Options
from pisr.media.plan import Pair, check_pair, file_ids
from pisr.runtime.command import describe
from pisr.runtime.errors import needs_extra
from pisr.runtime.upscaler import Upscaler

Outcome = tuple[bool, str]  # whether the file was written, and a line to print
_SMALL_BYTES, _SMALL_MEGAPIXELS = 1_000_000, 50  # of the input, and of the output


def _upscale_file(
    upscaler: Upscaler, inputs: set[tuple[int, int]], options: Options, pair: Pair
) -> Outcome:
    try:
        check_pair(pair, inputs, options.force)
        if formats.is_video(pair.source):
            with needs_extra("video", f"reading {pair.source}"):
                from pisr.media.video import upscale_video
            notes = upscale_video(upscaler, *pair, options)
        else:
            from pisr.media.images import upscale_image

            notes = upscale_image(upscaler, *pair, options)
    except Exception as error:
        return False, f"pisr-upscale: {describe(error, pair.source)}"
    return True, f"{pair.target}" + (f" ({'; '.join(notes)})" if notes else "")


def _is_small_image(pair: Pair) -> bool:
    try:
        return not formats.is_video(pair.source) and pair.source.stat().st_size < _SMALL_BYTES
    except OSError:
        return False


def _outcomes(
    upscaler: Upscaler, pairs: Sequence[Pair], options: Options
) -> Generator[Outcome, None, None]:
    """In order. Small images go side by side, since decoding and encoding use one core each."""
    upscale = partial(_upscale_file, upscaler, file_ids(pairs))
    # A few bytes can hold a huge picture. The lower limit refuses it, and it then runs alone.
    modest = replace(options, max_megapixels=min(options.max_megapixels, _SMALL_MEGAPIXELS))
    pool = ThreadPoolExecutor(upscaler.threads)
    try:
        for small, members in groupby(pairs, _is_small_image):
            group = list(members)
            if not small or len(group) == 1:
                yield from map(partial(upscale, options), group)
                continue
            tries = pool.map(partial(upscale, modest), group)
            for pair, (written, line) in zip(group, tries, strict=True):
                yield (written, line) if written else upscale(options, pair)
    finally:
        pool.shutdown(cancel_futures=True)


def upscale_files(upscaler: Upscaler, pairs: Sequence[Pair], options: Options) -> int:
    """Returns how many failed."""
    outcomes, failures = _outcomes(upscaler, pairs, options), 0
    if len(pairs) == 1:  # no progress bar, whose import takes longer than a small picture
        ((written, line),) = outcomes
        print(line, file=sys.stdout if written else sys.stderr)
        return int(not written)

    from tqdm import tqdm

    with closing(outcomes):  # Ctrl-C must cancel the files that have not started
        for written, line in tqdm(
            outcomes, total=len(pairs), unit="file", leave=False, disable=None
        ):
            failures += not written
            tqdm.write(line, sys.stdout if written else sys.stderr)
    print(
        f"{len(pairs) - failures} written, {failures} failed",
        file=sys.stderr if failures else sys.stdout,
    )
    return failures
