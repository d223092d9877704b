"""The one mask reader: the same foreground from every way of saving a mask."""

import numpy as np

from polypseg.errors import PolypsegError
from polypseg.media.decoding import Source, decode

_MOST_LABELS = 32
_JPEG_NOISE = 64


def read_mask(source: Source) -> np.ndarray:
    """An upright (H, W) boolean array, true on the polyp."""
    return read_mask_and_encoding(source)[0]


def read_mask_and_encoding(source: Source) -> tuple[np.ndarray, str]:
    """The mask, and a few words on how its file stores the foreground."""
    raster = decode(source)
    values, channel = raster.colour, "grey"
    if raster.alpha is not None and (raster.alpha.min() == 0 or raster.alpha.min() < raster.alpha.max()):
        values, channel = raster.alpha, "alpha"
    elif values.ndim == 3:
        values, channel = np.maximum(np.maximum(values[..., 0], values[..., 1]), values[..., 2]), "colour"

    peak = float(values.max())
    if peak == 0 or (raster.lossy and peak < _JPEG_NOISE):
        return np.zeros(values.shape, bool), "empty"
    if peak < _MOST_LABELS and values.dtype.kind != "f":
        return values > 0, f"{channel}, small label numbers"

    sample = values[::4, ::4]
    between = sample[(sample > peak * 0.15) & (sample < peak * 0.85)]
    if between.size > sample.size / 4 and np.unique(between).size > _MOST_LABELS:
        raise PolypsegError(f"{source if not isinstance(source, bytes) else 'The file'} is a picture, not a mask.")
    # Whole numbers keep the comparison in the array's own type, which is several times faster.
    middle = peak / 2 if values.dtype.kind == "f" else int(peak) // 2
    return values > middle, f"{channel}, {'JPEG, ' if raster.lossy else ''}cut at mid-range"
