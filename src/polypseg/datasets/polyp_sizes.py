"""The labelled polyps of a mask, and their size classes."""

from collections.abc import Iterator

import cv2
import numpy as np

from polypseg.media.framing import bounds

# Each class reaches up to this share of the frame.
SIZE_CLASSES = {"small": 0.02, "medium": 0.1, "large": 1.0}
_SPECK_PIXELS = 16


def labelled_polyps(mask: np.ndarray) -> Iterator[tuple[str, tuple[slice, slice], np.ndarray]]:
    """(size class, window, boolean region in that window) for each connected region, stray specks aside."""
    box = bounds(mask)
    if not box:
        return
    window = box.slices
    count, labels, stats, _ = cv2.connectedComponentsWithStats(mask[window].view(np.uint8))
    areas = stats[:, cv2.CC_STAT_AREA]
    for label in range(1, count):
        if areas[label] >= min(_SPECK_PIXELS, areas[1:].max()):
            size = next(name for name, limit in SIZE_CLASSES.items() if areas[label] <= limit * mask.size)
            yield size, window, labels == label
