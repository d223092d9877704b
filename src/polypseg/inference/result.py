"""What was found in one frame, as plain data."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from polypseg.errors import PolypsegError
from polypseg.inference.drawing import draw_polyps
from polypseg.inference.outline_settings import OutlineSettings
from polypseg.inference.polyp import Polyp, mask_of
from polypseg.inference.regions import find_regions, sigmoid
from polypseg.media.framing import Box, stretch_back


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The `regions` found in the `view` of an RGB `image`, highest score first. The rest follows from them.

    Those that reach `min_score` are the `polyps`. `logits` is the network's (h, w) map of the view, if the
    regions came from one.
    """

    image: np.ndarray
    view: Box
    regions: list[Polyp]
    min_score: float = 0.0
    logits: np.ndarray | None = None

    @staticmethod
    def from_logits(image: np.ndarray, view: Box, logits: np.ndarray, settings: OutlineSettings) -> "Result":
        if not np.isfinite(logits).all():
            raise PolypsegError(
                "The model's map holds values that are not numbers, so nothing can be said of the frame."
            )
        return Result(image, view, find_regions(logits, view, settings), settings.min_score, logits)

    @property
    def width(self) -> int:
        return self.image.shape[1]

    @property
    def height(self) -> int:
        return self.image.shape[0]

    @property
    def polyps(self) -> list[Polyp]:
        """Empty for a clean frame."""
        return [region for region in self.regions if region.score >= self.min_score]

    @cached_property
    def mask(self) -> np.ndarray:
        """(H, W) boolean: the pixels of the polyps."""
        return mask_of(self.polyps, self.height, self.width)

    @cached_property
    def probability(self) -> np.ndarray:
        """(H, W) float32 from 0 to 1; 0 outside the scope's view. Without a network's map, it is the mask."""
        if self.logits is None:
            return self.mask.astype(np.float32)
        probability = np.zeros((self.height, self.width), np.float32)
        probability[self.view.slices] = sigmoid(stretch_back(self.logits, self.view))
        return probability

    @cached_property
    def uncertainty(self) -> np.ndarray:
        """(H, W) float32: 1 where the probability is ½, and 0 where it is 0 or 1."""
        return 1 - np.abs(2 * self.probability - 1)

    def overlay(self) -> np.ndarray:
        """A copy of the RGB image with each polyp outlined."""
        return draw_polyps(self.image.copy(), self.polyps)

    def to_dict(self) -> dict[str, Any]:
        return {"width": self.width, "height": self.height, "polyps": [polyp.to_dict() for polyp in self.polyps]}

    def __repr__(self) -> str:
        return f"Result({self.width}×{self.height}, {len(self.polyps)} polyps)"
