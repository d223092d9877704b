"""One outlined region of a frame, as plain data."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from polypseg.media.framing import Box


@dataclass(frozen=True)
class Polyp:
    """One connected region, in the full frame's pixels.

    `score` is its chance of being a polyp, and `outline` its outer edge as (x, y) points. `pixels` is its boolean
    mask inside `box`. `peak` is the network's highest logit in it, where known. In a video, `track` is its finding's
    number, and a `carried` outline is an earlier frame's, moved along with the tissue.
    """

    box: Box
    area: int
    score: float
    outline: list[tuple[int, int]]
    pixels: np.ndarray = field(compare=False, repr=False)
    track: int | None = None
    peak: float = field(default=math.nan, compare=False, repr=False)
    carried: bool = False

    def to_dict(self) -> dict[str, Any]:
        fields = {"box": list(self.box), "area": self.area, "score": self.score, "outline": self.outline}
        return fields | ({"track": self.track} if self.track else {}) | ({"carried": True} if self.carried else {})


def filled(outline: Sequence[Sequence[int]], box: Box) -> np.ndarray:
    """The boolean mask, inside `box`, of what an outline encloses."""
    canvas = np.zeros((box.height, box.width), np.uint8)
    return cv2.fillPoly(canvas, [np.array(outline, np.int32)], (1,), offset=(-box.x0, -box.y0)) > 0


def polyp_within(points: np.ndarray, view: Box, score: float) -> Polyp:
    """A carried polyp whose outline has these (N, 2) points, cut at the view's edge."""
    inside = np.rint(points).clip(view[:2], (view.x1 - 1, view.y1 - 1)).astype(int)
    box, outline = Box(*inside.min(0).tolist(), *(inside.max(0) + 1).tolist()), [(x, y) for x, y in inside.tolist()]
    pixels = filled(outline, box)
    return Polyp(box, int(pixels.sum()), score, outline, pixels, carried=True)


def mask_of(polyps: Iterable[Polyp], height: int, width: int) -> np.ndarray:
    """(H, W) boolean: the pixels of all of `polyps`."""
    mask = np.zeros((height, width), bool)
    for polyp in polyps:
        mask[polyp.box.slices] |= polyp.pixels
    return mask
