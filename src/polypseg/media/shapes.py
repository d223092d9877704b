"""Masks as annotation tools store them: polygons, ellipses and run lengths.

Each drawing function gives an (H, W) boolean mask, and raises ValueError if the shape is malformed.
Coordinates are continuous: the first pixel covers 0 to 1.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from pycocotools import mask as coco


def draw_polygons(polygons: Sequence[Sequence[float]], height: int, width: int) -> np.ndarray:
    """Each polygon is a flat list of x and y."""
    flat = [np.array(polygon, float).ravel() for polygon in polygons]
    if not all(np.isfinite(each).all() for each in flat):
        raise ValueError("a polygon has a coordinate that is not a number")
    if not all(len(each) >= 6 and len(each) % 2 == 0 and np.abs(each).max() < 10 * max(height, width) for each in flat):
        raise ValueError("a polygon has fewer than three points, or lies far outside the image")
    return coco.decode(coco.merge(coco.frPyObjects([each.tolist() for each in flat], height, width))).view(bool)


def ellipse_polygon(x: float, y: float, across: float, down: float, degrees: float) -> list[float]:
    """The ellipse around (x, y) with these radii, turned clockwise."""
    angles = np.linspace(0, 2 * np.pi, 180, endpoint=False)
    points = (across * np.cos(angles) + 1j * down * np.sin(angles)) * np.exp(1j * np.radians(degrees))
    return np.stack([points.real + x, points.imag + y], axis=1).ravel().tolist()


def draw_runs(counts: Sequence[int], height: int, width: int) -> np.ndarray:
    """Alternate runs of background and foreground, row by row."""
    if sum(counts) != height * width or min(counts) < 0:
        raise ValueError("its run lengths do not add up to its size")
    return np.repeat(np.arange(len(counts)) % 2 == 1, counts).reshape(height, width)


def pack_runs(mask: np.ndarray) -> str:
    """A boolean mask as COCO's compressed run lengths, which go down the columns."""
    return coco.encode(np.asfortranarray(mask).view(np.uint8))["counts"].decode()


def unpack_runs(text: str) -> list[int]:
    """COCO's compressed run lengths. pycocotools would decode too short a text to whatever was in memory."""
    counts: list[int] = []
    value = shift = 0
    for character in text:
        # Each character holds five bits and a flag for more. The last one's top bit is the sign.
        bits = ord(character) - 48
        value, shift = value | (bits & 0x1F) << shift, shift + 5
        if not bits & 0x20:
            value -= (bits >> 4 & 1) << shift
            counts.append(value + counts[-2] if len(counts) > 2 else value)
            value = shift = 0
    return counts


def exact_polygon(region: np.ndarray) -> np.ndarray:
    """(N, 2) corners along the pixel edges of one connected boolean region, so that drawing it gives it back.

    A polygon cannot have holes, so each hole is joined to the outer edge by a cut of no width.
    """
    # At twice the size, the outermost pixels tell which edge of an original pixel they lie on.
    doubled = region.repeat(2, axis=0).repeat(2, axis=1).view(np.uint8)
    contours, hierarchy = cv2.findContours(doubled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    outer_first = np.argsort(hierarchy[0, :, 3], kind="stable")
    polygon, *holes = ((contours[index][:, 0] + 1) // 2 for index in outer_first)
    for hole in holes:
        nearest = int(np.abs(polygon - hole[0]).sum(axis=1).argmin())
        polygon = np.concatenate([polygon[: nearest + 1], hole, hole[:1], polygon[nearest:]])
    return polygon[(polygon != np.roll(polygon, 1, axis=0)).any(axis=1)]
