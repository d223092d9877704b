"""A small square picture of the scope's view, on which motion, repeats and quality are judged."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from polypseg.media.framing import Box, crop_to_square

SIDE = 160
# Compression moves the pixels of a frozen picture by this much.
_REPEAT_LEVELS = 3
_PATCH = 32
_RINGS = np.hypot(*(np.indices((_PATCH, _PATCH)) - (_PATCH - 1) / 2)).astype(int).ravel()


@dataclass(frozen=True, eq=False)
class Thumbnail:
    view: Box
    rgb: np.ndarray

    @staticmethod
    def of(image: np.ndarray, view: Box) -> "Thumbnail":
        return Thumbnail(view, crop_to_square(image, view, SIDE))

    @cached_property
    def grey(self) -> np.ndarray:
        return cv2.cvtColor(self.rgb, cv2.COLOR_RGB2GRAY)

    @cached_property
    def glare(self) -> np.ndarray:
        """Boolean: the pixels that are burnt out to white."""
        return cv2.inRange(self.rgb, np.full(3, 215), np.full(3, 255)) > 0

    @cached_property
    def tissue(self) -> np.ndarray:
        """Boolean: the lit pixels, away from the rim and from glare. Those two move with the scope."""
        plain = (self.grey > 12) & ~self.glare
        return cv2.erode(plain.view(np.uint8), np.ones((7, 7), np.uint8)).view(bool)

    @cached_property
    def detail(self) -> np.ndarray:
        """float32: folds, vessels and edges, as a share of the light around them; 0 outside `tissue`."""
        grey, tissue = self.grey.astype(np.float32), self.tissue.astype(np.float32)
        around = cv2.blur(grey * tissue, (11, 11)) / (cv2.blur(tissue, (11, 11)) + 1e-6)
        return (cv2.blur(grey, (2, 2)) - around) / (around + 20) * tissue

    def repeats(self, other: "Thumbnail") -> bool:
        return self.view == other.view and cv2.norm(self.rgb, other.rgb, cv2.NORM_INF) <= _REPEAT_LEVELS

    def to_frame(self, points: np.ndarray) -> np.ndarray:
        """(N, 2) points of the thumbnail, in the frame's pixels."""
        return (points + 0.5) * (self.view.width / SIDE, self.view.height / SIDE) + self.view[:2]

    def window(self, box: Box) -> tuple[slice, slice]:
        """Where a box of the frame lies in the thumbnail; never empty."""
        corners = (np.reshape(box, (2, 2)) - self.view[:2]) * SIDE / (self.view.width, self.view.height)
        (x0, y0), (x1, y1) = corners.clip(0, SIDE - 1).astype(int).tolist()
        return slice(y0, y1 + 1), slice(x0, x1 + 1)

    def glare_share(self, box: Box) -> float:
        return float(self.glare[self.window(box)].mean())

    def sharpness(self, box: Box) -> float:
        """The fine contrast in and around a box. Glare does not count."""
        window = self.window(box.grown(max(box.width, box.height) // 4, (self.view.y1, self.view.x1)))
        edges = np.abs(cv2.Laplacian(self.grey[window], cv2.CV_32F)) * self.tissue[window]
        return float(edges.mean())

    def patch(self, box: Box, degrees: float = 0.0) -> np.ndarray:
        """A box and its surroundings as a unit vector. The product of two says how alike they look, up to 1."""
        rows, columns = self.window(box)
        centre = (columns.start + columns.stop - 1) / 2, (rows.start + rows.stop - 1) / 2
        side = max(1.6 * np.sqrt((rows.stop - rows.start) * (columns.stop - columns.start)), SIDE / 4)
        matrix = cv2.getRotationMatrix2D(centre, degrees, 4 * _PATCH / side)
        matrix[:, 2] = matrix[:, 2] + 2 * _PATCH - np.array(centre)
        # Flattening strong edges lets the vessels count, for any two round polyps have the same rim.
        large = cv2.warpAffine(np.tanh(self.detail / 0.03), matrix, (4 * _PATCH, 4 * _PATCH))
        values = cv2.resize(large, (_PATCH, _PATCH), interpolation=cv2.INTER_AREA).ravel()
        return _unit(values - values.mean())

    def markings(self, box: Box, degrees: float = 0.0) -> np.ndarray:
        """`patch` without what is the same all the way round, which would make any two round polyps alike."""
        values = self.patch(box, degrees)
        return _unit(values - (np.bincount(_RINGS, values) / np.bincount(_RINGS))[_RINGS])


def _unit(values: np.ndarray) -> np.ndarray:
    return values / max(float(np.linalg.norm(values)), 1e-6)
