"""Polyps pasted into frames, so that a model cannot learn that some scenes never hold one, or none holds two.

Frames are (S, S, 4) uint8 records: RGB, then the mask.
"""

import cv2
import numpy as np
from numpy.random import Generator

from polypseg.media.framing import Box, bounds

# A pasted patch spans from `smallest` to this share of the frame's side; the polyp is about half of it.
LARGEST_PATCH = 0.5
_TRIES = 10


def paste_polyp(record: np.ndarray, donor: np.ndarray, smallest: float, random: Generator) -> None:
    """Blend the donor's polyp into `record`, in place. Nothing happens if it is cut off, or finds no room."""
    if window := _around_polyp(donor):
        patch = donor[window.slices]
        _paste(record, patch, patch[..., 3], smallest, random)


def paste_decoy(record: np.ndarray, donor: np.ndarray, smallest: float, random: Generator) -> None:
    """The same with the donor's plain tissue in its polyp's shape, so that a seam does not give a polyp away."""
    window = _around_polyp(donor)
    plain = _plain_tissue(donor, window.width, window.height, random) if window else None
    if window and plain:
        _paste(record, donor[plain.slices], donor[window.slices][..., 3], smallest, random)


def _around_polyp(donor: np.ndarray) -> Box | None:
    """The polyp with a margin of tissue on every side, if the frame has that much."""
    polyp = bounds(donor[..., 3] > 127)
    if not polyp:
        return None
    margin = 4 + max(polyp.width, polyp.height) // 3
    window = polyp.grown(margin, donor.shape)
    whole = (window.width, window.height) == (polyp.width + 2 * margin, polyp.height + 2 * margin)
    return window if whole else None


def _plain_tissue(record: np.ndarray, width: int, height: int, random: Generator) -> Box | None:
    """A random window of lit, reddish tissue without a polyp."""
    for _ in range(_TRIES):
        x, y = int(random.integers(len(record) - width + 1)), int(random.integers(len(record) - height + 1))
        window = Box(x, y, x + width, y + height)
        red, green, _, mask = record[window.slices].transpose(2, 0, 1)
        if not mask.any() and np.mean((red > 50) & (red >= green)) > 0.97:
            return window
    return None


def _paste(record: np.ndarray, patch: np.ndarray, shape: np.ndarray, smallest: float, random: Generator) -> None:
    side = len(record) * np.exp(random.uniform(np.log(smallest), np.log(LARGEST_PATCH)))
    scale = min(1.0, side / max(shape.shape))
    width, height = max(4, round(shape.shape[1] * scale)), max(4, round(shape.shape[0] * scale))
    place = _plain_tissue(record, width, height, random)
    if not place:
        return
    patch = cv2.resize(patch, (width, height), interpolation=cv2.INTER_AREA)
    inside = cv2.resize(shape, (width, height), interpolation=cv2.INTER_AREA) > 127
    target = record[place.slices]

    # The patch is opaque on the polyp and its shadow, and fades out within the margin.
    distance = cv2.distanceTransform((~inside).view(np.uint8), cv2.DIST_L2, 3)
    opacity = np.clip(1.3 - distance / (0.14 * max(width, height)), 0, 1)[..., None]
    # It takes the light and colour of its new surroundings, as measured around the polyp in both.
    gain = _surroundings(target, ~inside) / _surroundings(patch, ~inside)
    lit = np.minimum(patch[..., :3] * np.clip(gain, 0.3, 3), 255)
    target[..., :3] = opacity * lit + (1 - opacity) * target[..., :3]
    target[..., 3] = patch[..., 3]


def _surroundings(patch: np.ndarray, outside: np.ndarray) -> np.ndarray:
    """(H, W, 3): the colour of the `outside` pixels, spread smoothly over the whole patch."""
    weighted = (patch[..., :3] + np.float32(8)) * outside[..., None]
    coarse = cv2.resize(weighted, (12, 12), interpolation=cv2.INTER_AREA)
    return cv2.resize(cv2.GaussianBlur(coarse, (0, 0), 2.5), outside.shape[::-1]) + 1e-3
