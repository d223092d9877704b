"""Frames that nobody could judge. Only blank ones are kept from the model, since a polyp may show in the others."""

from typing import Literal

import cv2
import numpy as np

from polypseg.tracking.thumbnail import SIDE, Thumbnail

# "featureless" covers the lens against the wall or under water, and heavy blur.
Unclear = Literal["blank", "dark", "outside", "featureless"]

_BLANK_CONTRAST = 6
_DARK_LEVEL = 20
_FEWEST_COLOURED = 0.2
_LEAST_DETAIL = 0.009
# The middle, without the corner in which a scope's guide is drawn.
_MIDDLE = slice(SIDE // 10, SIDE - SIDE // 10), slice(SIDE // 4, SIDE - SIDE // 10)


def why_unclear(thumbnail: Thumbnail) -> Unclear | None:
    middle, tissue = thumbnail.rgb[_MIDDLE], thumbnail.tissue[_MIDDLE]
    small = cv2.blur(cv2.resize(middle, (48, 48), interpolation=cv2.INTER_NEAREST), (3, 3))  # evens out noise
    ordered = np.sort(small.reshape(-1, 3).T, kind="stable")
    rare = ordered.shape[1] // 100
    if (ordered[:, -rare] - ordered[:, rare]).max() <= _BLANK_CONTRAST:
        return "blank"
    if ordered[:, -10 * rare].max() < _DARK_LEVEL:
        return "dark"
    # Mucosa is never grey or blue all over, under white light or narrow-band.
    red, green, blue = cv2.split(small.astype(np.int16))
    warmest = np.maximum(red, green)
    if np.mean(warmest - blue > 0.1 * warmest) < _FEWEST_COLOURED:
        return "outside"
    detail = np.abs(thumbnail.detail[_MIDDLE]).sum() / max(1, np.count_nonzero(tissue))
    return "featureless" if detail < _LEAST_DETAIL else None
