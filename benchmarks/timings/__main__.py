"""`python benchmarks/timings [GROUP...]` times groups, or all, and updates docs/timings.md."""

import compileall
import sys
import tempfile
import time
from pathlib import Path

import report
from embedding import time_embedding
from features import time_features
from images import time_images
from library import time_library
from tools import time_tools
from video import time_video

GROUPS = {
    "library": time_library,
    "features": time_features,
    "images": time_images,
    "video": time_video,
    "tools": time_tools,
    "embedding": time_embedding,
}

if unknown := set(sys.argv[1:]) - set(GROUPS):
    sys.exit(f"{', '.join(unknown)} is not a group; choose from {', '.join(GROUPS)}")
for package in report.ROOT.glob("*/pisr"):
    compileall.compile_dir(package, quiet=1)  # as pip would
for group in sys.argv[1:] or GROUPS:
    start = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        GROUPS[group](Path(folder))
    report.save(group, list(GROUPS))
    print(f"({group} took {time.perf_counter() - start:.0f} s)", file=sys.stderr)
