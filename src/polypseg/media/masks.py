"""The one mask reader: the same foreground from every way of saving a mask."""

import numpy as np

from polypseg.errors import PolypsegError
from polypseg.media.decoding import Raster, Source, decode

_MOST_LABELS = 32
_JPEG_NOISE = 64


def read_mask(source: Source) -> np.ndarray:
    """An upright (H, W) boolean array, true on the polyp."""
    return read_mask_and_encoding(source)[0]


def read_mask_and_encoding(source: Source) -> tuple[np.ndarray, str]:
    """The mask, and a few words on how its file stores the foreground."""
    raster = decode(source)
    values, channel = _plane(raster)
    peak = float(values.max())
    if peak == 0 or (raster.lossy and peak < _JPEG_NOISE):
        return np.zeros(values.shape, bool), "empty"
    if peak < _MOST_LABELS and values.dtype.kind != "f":
        return np.ascontiguousarray(values > 0), f"{channel}, small label numbers"

    sample = values[::4, ::4]
    between = sample[(sample > peak * 0.15) & (sample < peak * 0.85)]
    if between.size > sample.size / 4 and np.unique(between).size > _MOST_LABELS:
        raise PolypsegError(f"{source if not isinstance(source, bytes) else 'The file'} is a picture, not a mask.")
    # Whole numbers keep the comparison in the array's own type, which is several times faster.
    middle = peak / 2 if values.dtype.kind == "f" else int(peak) // 2
    # Soft edges are thin, so a flat dim area is a second label in a darker colour.
    corner = sample[:-1, :-1]
    dim = corner[(corner == sample[1:, :-1]) & (corner == sample[:-1, 1:]) & (corner <= middle)]
    dim = dim[dim > float(sample.min()) + peak / 8]
    if dim.size and not raster.lossy:
        middle = (float(sample.min()) + float(dim.min())) / 2
    return np.ascontiguousarray(values > middle), f"{channel}, {'JPEG, ' if raster.lossy else ''}cut at mid-range"


def read_map(source: Source) -> np.ndarray:
    """A saved probability map as (H, W) uint8, with 255 for certainty."""
    values, _ = _plane(decode(source))
    if values.dtype.kind == "f" and not (values.min() >= 0 and values.max() <= 1):
        raise PolypsegError(f"{source!s} holds values outside 0 to 1; save probabilities, not logits.")
    if values.dtype != np.uint8:
        values = np.rint(values * (255 if values.dtype.kind in "fb" else 1 / 257)).astype(np.uint8)
    return np.ascontiguousarray(values)


def _plane(raster: Raster) -> tuple[np.ndarray, str]:
    """The one (H, W) plane that carries the foreground, and its name."""
    colour, alpha = raster.colour, raster.alpha
    if alpha is not None and (alpha.min() == 0 or alpha.min() < alpha.max()):
        return alpha, "alpha"
    if colour.ndim == 3:
        return np.maximum(np.maximum(colour[..., 0], colour[..., 1]), colour[..., 2]), "colour"
    return colour, "grey"
