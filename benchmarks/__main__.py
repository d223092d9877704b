"""Run `python -m benchmarks [NAME...]` from the repository's root, on an otherwise idle machine."""

import sys
import tempfile
from importlib import import_module
from pathlib import Path

from polypseg.parallel import core_count
from polypseg.tables import render

NAMES = (
    "frames",
    "folders",
    "scoring",
    "clip",
    "layouts",
    "video",
    "glides",
    "live",
    "review",
    "server",
    "interfaces",
    "training",
    "archive",
    "scale",
    "gpu",
)

for name in sys.argv[1:] or NAMES:
    if name not in NAMES:
        sys.exit(f"Choose from: {', '.join(NAMES)}")
    with tempfile.TemporaryDirectory() as scratch:
        rows = [
            [work, f"{ours:.4g} {unit}", peer, f"{theirs:.4g} {unit}", f"{ours / theirs:.3g}" if theirs else "-"]
            for work, ours, peer, theirs, unit in import_module(f"benchmarks.{name}").measure(Path(scratch))
        ]
    print(render([[f"{name}, {core_count()} cores", "polypseg", "Against", "Its figure", "Ratio"], *rows], "markdown"))
    print(flush=True)
