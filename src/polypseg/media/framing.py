"""The one framing step: resize the scope's view for a network, and map results back."""

import math
from typing import NamedTuple

import cv2
import numpy as np


class Box(NamedTuple):
    """Pixel bounds; `x1` and `y1` are exclusive."""

    x0: int
    y0: int
    x1: int
    y1: int

    @property
    def width(self) -> int:
        return self.x1 - self.x0

    @property
    def height(self) -> int:
        return self.y1 - self.y0

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.y0, self.y1), slice(self.x0, self.x1)

    @property
    def area(self) -> int:
        return self.width * self.height

    @property
    def centre(self) -> tuple[float, float]:
        return (self.x0 + self.x1) / 2, (self.y0 + self.y1) / 2

    @property
    def diagonal(self) -> float:
        return math.hypot(self.width, self.height)

    def holds(self, point: tuple[float, float]) -> bool:
        return self.x0 <= point[0] <= self.x1 and self.y0 <= point[1] <= self.y1

    def overlap(self, other: "Box") -> int:
        """The area that lies in both."""
        across, down = min(self.x1, other.x1) - max(self.x0, other.x0), min(self.y1, other.y1) - max(self.y0, other.y0)
        return max(0, across) * max(0, down)

    def joined(self, other: "Box") -> "Box":
        """The smallest box around both."""
        return Box(min(self.x0, other.x0), min(self.y0, other.y0), max(self.x1, other.x1), max(self.y1, other.y1))

    def grown(self, margin: int, shape: tuple[int, ...]) -> "Box":
        """The box with `margin` on every side, kept inside an array of `shape`."""
        x0, y0, x1, y1 = self
        return Box(max(0, x0 - margin), max(0, y0 - margin), min(shape[1], x1 + margin), min(shape[0], y1 + margin))


def bounds(mask: np.ndarray) -> Box | None:
    """The smallest box around a boolean mask's true pixels; None if there are none."""
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return Box(x, y, x + width, y + height) if width else None


def edge_share(mask: np.ndarray) -> float:
    """The share of the frame's outermost pixels that a boolean mask covers."""
    return float(np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]]).mean())


def crop_to_square(pixels: np.ndarray, view: Box, size: int) -> np.ndarray:
    """The view of a uint8 image or mask, stretched to `size`×`size`."""
    crop = pixels[view.slices]
    if max(view.width, view.height) > 2 * size:
        # Halving averages four samples, which tames aliasing at a fraction of INTER_AREA's cost.
        crop = cv2.resize(crop, (2 * size, 2 * size), interpolation=cv2.INTER_LINEAR)
    return cv2.resize(crop, (size, size), interpolation=cv2.INTER_LINEAR)


def stretch_back(values: np.ndarray, view: Box, columns: slice = slice(None)) -> np.ndarray:
    """A network's (h, w) float32 map at the view's size, bilinearly; `columns` limits the work to a strip."""
    wide = cv2.resize(values, (view.width, len(values)), interpolation=cv2.INTER_LINEAR)[:, columns]
    return cv2.resize(wide, (wide.shape[1], view.height), interpolation=cv2.INTER_LINEAR)
