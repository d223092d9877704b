"""One outlined region of a frame, as plain data."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from polypseg.media.framing import Box


@dataclass(frozen=True)
class Polyp:
    """One connected region, in the full frame's pixels.

    `score` is its chance of being a polyp, and `outline` its outer edge as (x, y) points. `pixels` is its boolean
    mask inside `box`. `track` is its id in a video, and `peak` the network's highest logit in it, where known.
    """

    box: Box
    area: int
    score: float
    outline: list[tuple[int, int]]
    pixels: np.ndarray = field(compare=False, repr=False)
    track: int | None = None
    peak: float = field(default=math.nan, compare=False, repr=False)

    def to_dict(self) -> dict[str, Any]:
        fields = {"box": list(self.box), "area": self.area, "score": self.score, "outline": self.outline}
        return fields if self.track is None else fields | {"track": self.track}


def mask_of(polyps: Iterable[Polyp], height: int, width: int) -> np.ndarray:
    """(H, W) boolean: the pixels of all of `polyps`."""
    mask = np.zeros((height, width), bool)
    for polyp in polyps:
        mask[polyp.box.slices] |= polyp.pixels
    return mask
