"""Outlines that leave the tissue visible."""

from collections.abc import Sequence

import cv2
import numpy as np

from polypseg.inference.polyp import Polyp

Colour = tuple[int, int, int]

# Green-cyan is far from any tissue colour, and stays distinct for red-green colour blindness.
OUTLINE: Colour = (40, 255, 200)
TRUTH: Colour = (255, 255, 255)
_SHADOW: Colour = (0, 0, 0)


def draw_polyps(image: np.ndarray, polyps: Sequence[Polyp]) -> np.ndarray:
    """Outline and label each polyp on an RGB image, in place."""
    thickness = _thickness(image)
    draw_lines(image, [np.array(polyp.outline, np.int32) for polyp in polyps], OUTLINE)
    for polyp in polyps:
        label = f"{polyp.score:.2f}" if polyp.track is None else f"#{polyp.track} {polyp.score:.2f}"
        scale, stroke = 0.25 * thickness, max(1, thickness // 2)
        (width, height), _ = cv2.getTextSize(label, cv2.FONT_HERSHEY_SIMPLEX, scale, stroke)
        gap = 2 * thickness
        x = max(gap, min(polyp.box.x0, image.shape[1] - width - gap))
        # Above the polyp if there is room, else below it.
        y = polyp.box.y0 - 2 * gap
        if y < height + gap:
            y = min(polyp.box.y1 + height + 2 * gap, image.shape[0] - gap)
        cv2.rectangle(image, (x - thickness, y - height - thickness), (x + width, y + gap), _SHADOW, cv2.FILLED)
        cv2.putText(image, label, (x, y), cv2.FONT_HERSHEY_SIMPLEX, scale, OUTLINE, stroke, cv2.LINE_AA)
    return image


def draw_mask(image: np.ndarray, mask: np.ndarray, colour: Colour) -> np.ndarray:
    """Trace every edge of a boolean mask on an RGB image, in place."""
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    draw_lines(image, contours, colour)
    return image


def _thickness(image: np.ndarray) -> int:
    return max(2, round(min(image.shape[:2]) / 300))


def draw_lines(image: np.ndarray, lines: Sequence[np.ndarray], colour: Colour) -> None:
    cv2.polylines(image, lines, True, _SHADOW, _thickness(image) + 1)
    cv2.polylines(image, lines, True, colour, _thickness(image), cv2.LINE_AA)
