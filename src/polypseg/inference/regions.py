"""The connected regions of a network's map, at the frame's size, each with a score."""

import math

import cv2
import numpy as np

from polypseg.inference.outline_settings import OutlineSettings
from polypseg.inference.polyp import Polyp
from polypseg.media.framing import Box, bounds, stretch_back


def find_regions(logits: np.ndarray, view: Box, settings: OutlineSettings) -> list[Polyp]:
    """Every region above the threshold, whatever its score, highest first.

    Only the part of the frame that can be above the threshold is worked on at full size.
    """
    cells = bounds(logits > settings.cut)
    if not cells:
        return []
    x0, x1 = _reach(cells.x0, cells.x1, logits.shape[1], view.width)
    y0, y1 = _reach(cells.y0, cells.y1, logits.shape[0], view.height)
    part, (left, top) = stretch_back(logits, view, slice(x0, x1))[y0:y1], (view.x0 + x0, view.y0 + y0)
    above = (part > settings.cut).view(np.uint8)
    contours, hierarchy = cv2.findContours(above, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE, offset=(left, top))
    regions = []
    for index, contour in enumerate(contours):
        if hierarchy[0, index, 3] >= 0:  # the rim of a hole
            continue
        x, y, width, height = cv2.boundingRect(contour)
        inside = np.zeros((height, width), np.uint8)
        cv2.drawContours(inside, contours, index, (1,), cv2.FILLED, cv2.LINE_8, hierarchy, 1, (-x, -y))
        area = cv2.countNonZero(inside)
        if area < settings.speck * view.width * view.height:
            continue
        window = part[y - top : y - top + height, x - left : x - left + width]
        peak = cv2.minMaxLoc(window, inside)[1]
        score = _score(window, inside, peak, settings)
        outline = [(across, down) for across, down in cv2.approxPolyDP(contour, 0.75, True)[:, 0].tolist()]
        regions.append(Polyp(Box(x, y, x + width, y + height), area, score, outline, inside.view(bool), peak=peak))
    return sorted(regions, key=lambda region: (-region.score, region.box))


def rescore(region: Polyp, logits: np.ndarray, view: Box, settings: OutlineSettings) -> float:
    """The score that another model's map of the view gives to the place of `region`, however low."""
    whole = np.full((view.y1, view.x1), logits.min(), np.float32)
    whole[view.slices] = stretch_back(logits, view)
    window = whole[region.box.slices]
    inside = np.ascontiguousarray(region.pixels[: window.shape[0], : window.shape[1]]).view(np.uint8)
    return _score(window, inside, cv2.minMaxLoc(window, inside)[1], settings)


def _score(window: np.ndarray, inside: np.ndarray, peak: float, settings: OutlineSettings) -> float:
    """Rounded as it is stored, so that a stored row filters as the map did."""
    if not settings.calibration:
        return round(cv2.mean(sigmoid(window), inside)[0], 4)
    offset, slope = settings.calibration
    return round(sigmoid(np.array([offset + slope * peak])).item(), 4)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    values = np.tanh(logits * np.float32(0.5))
    values *= 0.5
    values += 0.5
    return values


def _reach(first: int, end: int, cells: int, pixels: int) -> tuple[int, int]:
    """The pixels that interpolation lets a run of cells touch."""
    scale = pixels / cells
    return max(0, math.floor((first - 0.5) * scale)), min(pixels, math.ceil((end + 0.5) * scale))
