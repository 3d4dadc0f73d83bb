"""`python benchmarks/timings [library] [commands] [embedding]` prints the tables of timings."""

import sys
import tempfile
from pathlib import Path

from commands import time_commands
from embedding import time_embedding
from library import time_library

PARTS = {"library": time_library, "commands": time_commands, "embedding": time_embedding}

for part in sys.argv[1:] or PARTS:
    with tempfile.TemporaryDirectory() as folder:
        PARTS[part](Path(folder))
