"""What a model found in one frame."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from polypseg.inference.regions import Region, find_regions, sigmoid
from polypseg.inference.rule import Rule
from polypseg.media.framing import Box, stretch_back


@dataclass(frozen=True)
class Polyp:
    """One connected region, in the full frame's pixels.

    `score` is its chance of being a polyp, `outline` its outer edge as (x, y) points, and `track` its id in a video.
    """

    box: Box
    area: int
    score: float
    outline: list[tuple[int, int]]
    track: int | None = None

    def to_dict(self) -> dict[str, Any]:
        fields = {"box": list(self.box), "area": self.area, "score": round(self.score, 4), "outline": self.outline}
        return fields if self.track is None else fields | {"track": self.track}


@dataclass(eq=False, repr=False)
class Result:
    """The network's (h, w) `logits` for the `view` of an RGB `image`. The rest is computed when first read."""

    image: np.ndarray
    view: Box
    logits: np.ndarray
    rule: Rule

    @property
    def width(self) -> int:
        return self.image.shape[1]

    @property
    def height(self) -> int:
        return self.image.shape[0]

    @cached_property
    def mask(self) -> np.ndarray:
        """(H, W) boolean: the pixels of the polyps."""
        mask = np.zeros((self.height, self.width), bool)
        for region in self._kept:
            region.add_to(mask)
        return mask

    @cached_property
    def probability(self) -> np.ndarray:
        """(H, W) float32 from 0 to 1; 0 outside the scope's view."""
        probability = np.zeros((self.height, self.width), np.float32)
        probability[self.view.slices] = sigmoid(stretch_back(self.logits, self.view))
        return probability

    @cached_property
    def uncertainty(self) -> np.ndarray:
        """(H, W) float32: 1 where the probability is ½, and 0 where it is 0 or 1."""
        return 1 - np.abs(2 * self.probability - 1)

    @cached_property
    def polyps(self) -> list[Polyp]:
        """The mask's connected regions, highest score first; empty for a clean frame."""
        return [
            Polyp(
                region.box,
                region.area,
                region.score,
                [(x, y) for x, y in cv2.approxPolyDP(region.contour, 0.75, True)[:, 0].tolist()],
            )
            for region in self._kept
        ]

    def overlay(self) -> np.ndarray:
        """A copy of the RGB image with each polyp outlined."""
        from polypseg.inference.drawing import draw_polyps

        return draw_polyps(self.image.copy(), self.polyps)

    def to_dict(self) -> dict[str, Any]:
        return {"width": self.width, "height": self.height, "polyps": [polyp.to_dict() for polyp in self.polyps]}

    def __repr__(self) -> str:
        return f"Result({self.width}×{self.height}, {len(self.polyps)} polyps)"

    @cached_property
    def regions(self) -> list[Region]:
        """Every region above the threshold, including those that score too low to be polyps."""
        return find_regions(self.logits, self.view, self.rule)

    @property
    def _kept(self) -> list[Region]:
        return [region for region in self.regions if region.score >= self.rule.min_score]
