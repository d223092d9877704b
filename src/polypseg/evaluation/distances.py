"""Distances between pixels that are the same on every run."""

from types import EllipsisType

import cv2
import numpy as np


def distances_to(targets: np.ndarray, points: np.ndarray | EllipsisType = ...) -> np.ndarray:
    """From each of `points`, or from every pixel, to the nearest of `targets`. Both are boolean masks."""
    rough = cv2.distanceTransform((~targets).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[points]
    # OpenCV's square root is off in the last bit, and not always alike. The true squares are whole numbers.
    return np.sqrt(np.rint(rough * rough))
