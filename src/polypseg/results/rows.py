"""A result as a row of JSON and back, and the files that hold one row per line."""

import json
from collections.abc import Generator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from polypseg.inference.polyp import Polyp, filled
from polypseg.inference.result import Result
from polypseg.media.framing import Box
from polypseg.media.shapes import draw_runs, pack_runs, unpack_runs

Row = dict[str, Any]


def to_row(result: Result) -> Row:
    """Regions that are no polyps go under "weak", and each keeps its exact pixels, so that nothing is lost."""
    polyps = result.polyps
    sides = {"polyps": polyps, "weak": [region for region in result.regions if region not in polyps]}
    return result.to_dict() | {
        side: [region.to_dict() | {"pixels": pack_runs(region.pixels)} for region in regions]
        for side, regions in sides.items()
    }


def regions_of(row: Row, mask: np.ndarray | None = None) -> list[Polyp]:
    """All of a row's regions, without tracks. Format 1 has no pixels: they come from its `mask`, or its outlines."""
    regions = []
    for stored in (*row["polyps"], *row.get("weak", ())):
        box, outline = Box(*stored["box"]), [(x, y) for x, y in stored["outline"]]
        if "pixels" in stored:
            pixels = draw_runs(unpack_runs(stored["pixels"]), box.width, box.height).T
        elif mask is not None:
            labels = cv2.connectedComponents(mask[box.slices].astype(np.uint8))[1]
            pixels = labels == labels[outline[0][1] - box.y0, outline[0][0] - box.x0]
        else:
            pixels = filled(outline, box)
        pixels, carried = np.ascontiguousarray(pixels), stored.get("carried", False)
        regions.append(Polyp(box, stored["area"], stored["score"], outline, pixels, carried=carried))
    return regions


def read_rows(path: Path) -> Generator[Row, None, None]:
    """The whole lines of a .jsonl file, if there is one; a line that a kill cut short is left out."""
    if not path.exists():
        return
    with path.open("rb") as file:
        for line in file:
            try:
                yield json.loads(line)
            except ValueError:
                continue
