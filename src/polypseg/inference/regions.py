"""The connected regions of a network's map, at the frame's size, each with a score."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from polypseg.inference.rule import Rule
from polypseg.media.framing import Box, bounds, stretch_back

# A region below this share of the view is smaller than one cell of the shipped networks' maps.
SPECK_SHARE = 0.0005


class Region(NamedTuple):
    """`inside` (0 or 1) covers `box`. `peak` is its highest logit."""

    box: Box
    inside: np.ndarray
    contour: np.ndarray
    area: int
    peak: float
    score: float

    def add_to(self, mask: np.ndarray) -> None:
        """Set its pixels in a boolean mask of the whole frame."""
        mask[self.box.slices] |= self.inside.view(bool)


def find_regions(logits: np.ndarray, view: Box, rule: Rule) -> list[Region]:
    """Every region above the threshold, whatever its score, highest first.

    Only the part of the frame that can be above the threshold is worked on at full size.
    """
    cells = bounds(logits > rule.cut)
    if not cells:
        return []
    x0, x1 = _reach(cells.x0, cells.x1, logits.shape[1], view.width)
    y0, y1 = _reach(cells.y0, cells.y1, logits.shape[0], view.height)
    part, (left, top) = stretch_back(logits, view, slice(x0, x1))[y0:y1], (view.x0 + x0, view.y0 + y0)
    above = (part > rule.cut).view(np.uint8)
    contours, hierarchy = cv2.findContours(above, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE, offset=(left, top))
    regions = []
    for index, contour in enumerate(contours):
        if hierarchy[0, index, 3] >= 0:  # the rim of a hole
            continue
        x, y, width, height = cv2.boundingRect(contour)
        inside = np.zeros((height, width), np.uint8)
        cv2.drawContours(inside, contours, index, (1,), cv2.FILLED, cv2.LINE_8, hierarchy, 1, (-x, -y))
        area = cv2.countNonZero(inside)
        if area < SPECK_SHARE * view.width * view.height:
            continue
        window = part[y - top : y - top + height, x - left : x - left + width]
        peak = cv2.minMaxLoc(window, inside)[1]
        if rule.calibration:
            offset, slope = rule.calibration
            score = sigmoid(np.array([offset + slope * peak])).item()
        else:
            score = cv2.mean(sigmoid(window), inside)[0]
        regions.append(Region(Box(x, y, x + width, y + height), inside, contour, area, peak, score))
    return sorted(regions, key=lambda region: -region.score)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    values = np.tanh(logits * np.float32(0.5))
    values *= 0.5
    values += 0.5
    return values


def _reach(first: int, end: int, cells: int, pixels: int) -> tuple[int, int]:
    """The pixels that interpolation lets a run of cells touch."""
    scale = pixels / cells
    return max(0, math.floor((first - 0.5) * scale)), min(pixels, math.ceil((end + 0.5) * scale))
