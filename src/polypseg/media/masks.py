"""The one mask reader: the same foreground from every way of saving a mask, or an error where that is unclear."""

from collections.abc import Sequence

import cv2
import numpy as np

from polypseg.errors import PolypsegError
from polypseg.media.decoding import Raster, Source, decode
from polypseg.media.framing import edge_share

# A number in the file, or an RGB colour.
MaskValue = int | tuple[int, ...]

MOST_LABELS = 32
WITH_IGNORED = "label numbers beside an ignored top value"
_JPEG_NOISE = 64
# Pascal VOC and its heirs mark pixels that belong to no class with the type's top value.
_IGNORED_VALUES = (255, 65535)


def read_mask(source: Source) -> np.ndarray:
    """An upright (H, W) boolean array, true on the polyp."""
    return read_mask_and_encoding(source)[0]


def read_mask_and_encoding(source: Source, polyp: Sequence[MaskValue] | None = None) -> tuple[np.ndarray, str]:
    """The mask, and a few words on how its file stores the foreground. `polyp` names the values, if they are known."""
    raster = decode(source)
    try:
        mask, encoding = _foreground(raster) if polyp is None else (_where(raster, polyp), "chosen values")
    except ValueError as error:
        raise PolypsegError(f"{source if not isinstance(source, bytes) else 'The file'} {error}.") from None
    return np.ascontiguousarray(mask), encoding


def read_map_values(source: Source) -> np.ndarray:
    """A saved map's (H, W) values, in the file's own type."""
    try:
        return np.ascontiguousarray(_plane(decode(source))[0])
    except ValueError as error:
        raise PolypsegError(f"{source!s} {error}.") from None


def _where(raster: Raster, polyp: Sequence[MaskValue]) -> np.ndarray:
    numbers = _brightness(raster.colour) if raster.indices is None else raster.indices
    if raster.lossy:  # only black and white survive JPEG
        numbers = (numbers > 127) * 255
    mask = np.isin(numbers, [value for value in polyp if isinstance(value, int)])
    for colour in (value for value in polyp if not isinstance(value, int)):
        mask |= (np.atleast_3d(raster.colour) == colour).all(axis=2)
    return mask


def _foreground(raster: Raster) -> tuple[np.ndarray, str]:
    values, channel = _plane(raster)
    peak = float(values.max())
    if peak == 0 or (raster.lossy and peak < _JPEG_NOISE):
        return np.zeros(values.shape, bool), "empty"
    if values.dtype.kind != "f":
        if peak < MOST_LABELS:
            return values > 0, f"{channel}, small label numbers"
        if peak in _IGNORED_VALUES and not raster.lossy and (labels := _labels_beside(values, int(peak))) is not None:
            return labels, f"{channel}, {WITH_IGNORED}"

    sample = values[::4, ::4]
    between = sample[(sample > peak * 0.15) & (sample < peak * 0.85)]
    if between.size > sample.size / 4 and np.unique(between).size > MOST_LABELS:
        raise ValueError("is a picture, not a mask")
    # Whole numbers keep the comparison in the array's own type, which is several times faster.
    middle = peak / 2 if values.dtype.kind == "f" else int(peak) // 2
    # Soft edges are thin, so a flat dim area is a second label in a darker colour.
    corner = sample[:-1, :-1]
    dim = corner[(corner == sample[1:, :-1]) & (corner == sample[:-1, 1:]) & (corner <= middle)]
    dim = dim[dim > float(sample.min()) + peak / 8]
    if dim.size and not raster.lossy:
        middle = (float(sample.min()) + float(dim.min())) / 2
    return values > middle, f"{channel}, {'JPEG, ' if raster.lossy else ''}cut at mid-range"


def _labels_beside(values: np.ndarray, top: int) -> np.ndarray | None:
    """The pixels of small label numbers, if the file has those and `top`. None for a plain black and white mask."""
    labels, at_top = (values > 0) & (values < MOST_LABELS), values == top
    # Soft edges and the noise of an earlier JPEG leave other values too, and a dark grey background leaves no 0.
    if not labels.any() or values.min() > 0 or ((values >= MOST_LABELS) & ~at_top).any() or _depth(labels) < 2:
        return None
    if _depth(at_top) > max(4, _depth(labels) / 2):
        found = ", ".join(map(str, np.unique(values)))
        raise ValueError(f"holds the values {found}. Say which are polyp, as in --classes 1 or --classes {top}")
    return labels


def _depth(mask: np.ndarray) -> float:
    """Half the thickness of the mask's thickest part."""
    return float(cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_C, 3).max())


def _plane(raster: Raster) -> tuple[np.ndarray, str]:
    """The one (H, W) plane that carries the foreground, and its name."""
    brightness, alpha = _brightness(raster.colour), raster.alpha
    if raster.indices is not None and (labels := _palette_labels(raster, raster.indices, brightness)) is not None:
        return labels, "palette"
    channel = "colour" if raster.colour.ndim == 3 else "grey"
    if alpha is None or 0 < alpha.min() == alpha.max():
        return brightness, channel
    visible = alpha > alpha.max() // 2
    shown = brightness[visible]
    if shown.size and shown.min() < shown.max() and np.mean(shown == shown.min()) > 0.1 and _is_drawn(shown):
        return brightness * visible, channel  # a mask in the colour planes, with some stray transparency
    if shown.size and not shown.any() and visible.mean() > 0.6:
        if visible.mean() < 0.9:
            raise ValueError("is black or transparent throughout, and mostly black, so either could be the polyp")
        return brightness, channel
    return alpha, "alpha"


def _is_drawn(shown: np.ndarray) -> bool:
    """Whether the visible pixels hold black, or only a few tones, unlike a polyp cut out of its photograph."""
    return bool(shown.min() == 0 or np.unique(shown).size < MOST_LABELS)


def _palette_labels(raster: Raster, indices: np.ndarray, brightness: np.ndarray) -> np.ndarray | None:
    """A palette image's label numbers, with 0 for the background. None if its palette only stores shades."""
    used, firsts = np.unique(indices, return_index=True)
    colours = raster.colour.reshape(-1, 3)[firsts]
    grey = bool((colours == colours[:, :1]).all())
    if len(used) > MOST_LABELS or (grey and (len(used) > 2 or (used[0] == 0 and not colours[0].any()))):
        return None
    # Tools that shrink a PNG order its palette as they like. Then black or clear, not index 0, lines the frame's edge.
    unpainted = brightness == 0 if raster.alpha is None else raster.alpha == 0
    if edge_share(unpainted) > 0.5 and not unpainted[indices == 0].any():
        return None
    return np.where(indices == _IGNORED_VALUES[0], indices, np.minimum(indices, 1))


def _brightness(colour: np.ndarray) -> np.ndarray:
    return np.maximum(np.maximum(colour[..., 0], colour[..., 1]), colour[..., 2]) if colour.ndim == 3 else colour
