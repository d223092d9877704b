"""What a model found in one frame."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import cv2
import numpy as np

from polypseg.media.framing import Box, bounds, stretch_back

# A region below this share of the view is smaller than one cell of the shipped networks' maps.
SPECK_SHARE = 0.0005


@dataclass(frozen=True)
class Polyp:
    """One connected region, in the full frame's pixels.

    `score` is its mean probability, `outline` its outer edge as (x, y) points, and `track` its id in a video.
    """

    box: Box
    area: int
    score: float
    outline: list[tuple[int, int]]
    track: int | None = None

    def to_dict(self) -> dict[str, Any]:
        fields = {"box": list(self.box), "area": self.area, "score": round(self.score, 4), "outline": self.outline}
        return fields if self.track is None else fields | {"track": self.track}


class _Region(NamedTuple):
    """`inside` (0 or 1) and `logits` cover `box`."""

    box: Box
    inside: np.ndarray
    logits: np.ndarray
    contour: np.ndarray


@dataclass(eq=False, repr=False)
class Result:
    """The network's (h, w) `logits` for the `view` of an RGB `image`. The rest is computed when first read."""

    image: np.ndarray
    view: Box
    logits: np.ndarray
    threshold: float

    @property
    def width(self) -> int:
        return self.image.shape[1]

    @property
    def height(self) -> int:
        return self.image.shape[0]

    @cached_property
    def mask(self) -> np.ndarray:
        """(H, W) boolean: where the probability is above the threshold, specks aside."""
        mask = np.zeros((self.height, self.width), bool)
        for region in self._regions:
            mask[region.box.slices] |= region.inside.view(bool)
        return mask

    @cached_property
    def probability(self) -> np.ndarray:
        """(H, W) float32 from 0 to 1; 0 outside the scope's view."""
        probability = np.zeros((self.height, self.width), np.float32)
        probability[self.view.slices] = _sigmoid(stretch_back(self.logits, self.view))
        return probability

    @cached_property
    def uncertainty(self) -> np.ndarray:
        """(H, W) float32: 1 where the probability is ½, and 0 where it is 0 or 1."""
        return 1 - np.abs(2 * self.probability - 1)

    @cached_property
    def polyps(self) -> list[Polyp]:
        """The mask's connected regions, highest score first; empty for a clean frame."""
        polyps = [
            Polyp(
                region.box,
                cv2.countNonZero(region.inside),
                cv2.mean(_sigmoid(region.logits), region.inside)[0],
                [(x, y) for x, y in cv2.approxPolyDP(region.contour, 0.75, True)[:, 0].tolist()],
            )
            for region in self._regions
        ]
        return sorted(polyps, key=lambda polyp: -polyp.score)

    def overlay(self) -> np.ndarray:
        """A copy of the RGB image with each polyp outlined."""
        from polypseg.inference.drawing import draw_polyps

        return draw_polyps(self.image.copy(), self.polyps)

    def to_dict(self) -> dict[str, Any]:
        return {"width": self.width, "height": self.height, "polyps": [polyp.to_dict() for polyp in self.polyps]}

    def __repr__(self) -> str:
        return f"Result({self.width}×{self.height}, {len(self.polyps)} polyps)"

    @cached_property
    def _regions(self) -> list[_Region]:
        """Only the part of the frame that can be above the threshold is worked on at full size."""
        cut, view = math.log(self.threshold / (1 - self.threshold)), self.view
        cells = bounds(self.logits > cut)
        if not cells:
            return []
        x0, x1 = _reach(cells.x0, cells.x1, self.logits.shape[1], view.width)
        y0, y1 = _reach(cells.y0, cells.y1, self.logits.shape[0], view.height)
        logits, (left, top) = stretch_back(self.logits, view, slice(x0, x1))[y0:y1], (view.x0 + x0, view.y0 + y0)
        above = (logits > cut).view(np.uint8)
        contours, hierarchy = cv2.findContours(above, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE, offset=(left, top))
        regions = []
        for index, contour in enumerate(contours):
            if hierarchy[0, index, 3] >= 0:  # the rim of a hole
                continue
            x, y, width, height = cv2.boundingRect(contour)
            inside = np.zeros((height, width), np.uint8)
            cv2.drawContours(inside, contours, index, (1,), cv2.FILLED, cv2.LINE_8, hierarchy, 1, (-x, -y))
            if cv2.countNonZero(inside) >= SPECK_SHARE * view.width * view.height:
                window = logits[y - top : y - top + height, x - left : x - left + width]
                regions.append(_Region(Box(x, y, x + width, y + height), inside, window, contour))
        return regions


def _reach(first: int, end: int, cells: int, pixels: int) -> tuple[int, int]:
    """The pixels that interpolation lets a run of cells touch."""
    scale = pixels / cells
    return max(0, math.floor((first - 0.5) * scale)), min(pixels, math.ceil((end + 0.5) * scale))


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    values = np.tanh(logits * np.float32(0.5))
    values *= 0.5
    values += 0.5
    return values
