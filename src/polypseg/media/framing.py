"""The one framing step: find the scope's view in a capture, resize it for a network, and map results back."""

from typing import NamedTuple

import cv2
import numpy as np

_THUMBNAIL = 128
_BACKGROUND_LEVEL = 40
_SQUARE = np.ones((3, 3), np.uint8)


class Box(NamedTuple):
    """Pixel bounds; `x1` and `y1` are exclusive."""

    x0: int
    y0: int
    x1: int
    y1: int

    @property
    def width(self) -> int:
        return self.x1 - self.x0

    @property
    def height(self) -> int:
        return self.y1 - self.y0

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.y0, self.y1), slice(self.x0, self.x1)

    def grown(self, margin: int, shape: tuple[int, ...]) -> "Box":
        """The box with `margin` on every side, kept inside an array of `shape`."""
        x0, y0, x1, y1 = self
        return Box(max(0, x0 - margin), max(0, y0 - margin), min(shape[1], x1 + margin), min(shape[0], y1 + margin))


def bounds(mask: np.ndarray) -> Box | None:
    """The smallest box around a boolean mask's true pixels; None if there are none."""
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return Box(x, y, x + width, y + height) if width else None


def frame_view(image: np.ndarray, crop: bool) -> Box:
    """What a model is shown of `image`: the scope's view, or all of it."""
    return find_view(image) if crop else Box(0, 0, image.shape[1], image.shape[0])


def find_view(image: np.ndarray) -> Box:
    """The part of an RGB capture that shows tissue, without bars, text and insets; the whole if unsure."""
    height, width = image.shape[:2]
    whole = Box(0, 0, width, height)
    if min(height, width) < _THUMBNAIL:
        return whole
    small = cv2.resize(image, (_THUMBNAIL, _THUMBNAIL), interpolation=cv2.INTER_NEAREST_EXACT)
    count, _, stats, _ = cv2.connectedComponentsWithStats(_tissue(small), connectivity=4)
    if count == 1:
        return whole
    # A dark fold can cut the view in two, while a picture-in-picture is far smaller than the view.
    parts = stats[1:][stats[1:, 4] >= stats[1:, 4].max() / 4]
    x0, y0 = parts[:, :2].min(axis=0)
    x1, y1 = (parts[:, :2] + parts[:, 2:4]).max(axis=0)
    view = Box(
        max(0, int(x0 - 1) * width // _THUMBNAIL),
        max(0, int(y0 - 1) * height // _THUMBNAIL),
        min(width, int(x1 + 1) * width // _THUMBNAIL),
        min(height, int(y1 + 1) * height // _THUMBNAIL),
    )
    return view if min(view.width, view.height) >= 0.4 * min(width, height) else whole


def _tissue(small: np.ndarray) -> np.ndarray:
    """Pixels that are neither the dark surround, nor thin text, nor a flat green or blue panel."""
    red, green, blue = cv2.split(small)
    cool = cv2.max(green, blue)
    level = cv2.max(red, cool)
    rim = np.concatenate([level[1], level[-2], level[:, 1], level[:, -2]])
    dark = np.bincount(rim, minlength=_BACKGROUND_LEVEL)[:_BACKGROUND_LEVEL]
    # A surround can have two tones, black and near-black: take the lighter of the common ones.
    common = np.flatnonzero(dark >= np.clip(dark.max(), rim.size / 50, rim.size / 8))
    lit = level > int(common.max(initial=0)) + 6
    flat = cv2.morphologyEx(cool, cv2.MORPH_GRADIENT, _SQUARE) <= 3
    tinted = cv2.subtract(cool, red) > 70
    # Dye is tinted too, but shaded; a panel is mostly flat, of one brightness, and smaller than the view.
    count = np.count_nonzero(tinted)
    if (
        np.count_nonzero(lit) / 2 > count > 0
        and np.count_nonzero(tinted & flat) > count / 3
        and cool[tinted].std() < 30
    ):
        lit &= ~tinted
    return cv2.morphologyEx(lit.view(np.uint8), cv2.MORPH_OPEN, _SQUARE)


def crop_to_square(pixels: np.ndarray, view: Box, size: int) -> np.ndarray:
    """The view of a uint8 image or mask, stretched to `size`×`size`."""
    crop = pixels[view.slices]
    if max(view.width, view.height) > 2 * size:
        # Halving averages four samples, which tames aliasing at a fraction of INTER_AREA's cost.
        crop = cv2.resize(crop, (2 * size, 2 * size), interpolation=cv2.INTER_LINEAR)
    return cv2.resize(crop, (size, size), interpolation=cv2.INTER_LINEAR)


def stretch_back(values: np.ndarray, view: Box, columns: slice = slice(None)) -> np.ndarray:
    """A network's (h, w) float32 map at the view's size, bilinearly; `columns` limits the work to a strip."""
    wide = cv2.resize(values, (view.width, len(values)), interpolation=cv2.INTER_LINEAR)[:, columns]
    return cv2.resize(wide, (wide.shape[1], view.height), interpolation=cv2.INTER_LINEAR)
