"""Finding the scope's view in a capture: without its surround, text, guide panel and insets."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from polypseg.media.framing import Box, edge_share

_THUMBNAIL = 128
_BACKGROUND_LEVEL = 40
_SQUARE = np.ones((3, 3), np.uint8)
# One flat colour over this share of the thumbnail is paint. Tissue is never that even.
_PAINT_SHARE = 0.03
_MOST_PAINTS = 4
# The width over the height of anything that could be one scope's picture, and of the usual ones.
_NARROWEST, _WIDEST, _WIDEST_USUAL = 0.6, 1.9, 1.45
# Shares of the capture's shorter side. Below the first, a patch of light must have a picture's crisp edges.
_SMALL_VIEW, _SMALLEST_VIEW = 0.4, 0.1
# In video, a smaller view is believed after this many frames.
_CONFIRMING_FRAMES = 50


@dataclass(frozen=True)
class FoundView:
    """`part` is where `box` lies in the thumbnail `small`, whose `tissue` pixels are 1."""

    box: Box
    small: np.ndarray
    tissue: np.ndarray
    part: Box

    @cached_property
    def crisp(self) -> bool:
        """Whether the light fills the box and ends at sharp edges, as in a picture, rather than fading away."""
        window = self.part.grown(1, self.small.shape).slices
        outermost = self.tissue[window] > cv2.erode(self.tissue[window], _SQUARE)
        steps = cv2.morphologyEx(self.small[window], cv2.MORPH_GRADIENT, _SQUARE)[outermost].max(axis=1)
        return bool(self.tissue[self.part.slices].mean() > 0.6 and np.sum(steps > 30) >= 0.7 * len(steps))


def whole(image: np.ndarray) -> Box:
    return Box(0, 0, image.shape[1], image.shape[0])


def frame_view(image: np.ndarray, crop: bool) -> Box:
    """What a model is shown of `image`: the scope's view, or all of it."""
    return find_view(image) if crop else whole(image)


def find_view(image: np.ndarray) -> Box:
    """The part of an RGB capture that shows tissue; the whole if unsure."""
    found = _locate(image)
    return found.box if found else whole(image)


def without_surround(view: np.ndarray) -> np.ndarray:
    """A copy of an RGB picture that is black outside the scope's own outline, where a processor writes its text."""
    height, width = view.shape[:2]
    tissue = _tissue(cv2.resize(view, (_THUMBNAIL, _THUMBNAIL), interpolation=cv2.INTER_NEAREST_EXACT))
    # Lines of text that touch the tissue are thinner than it is.
    tissue = cv2.morphologyEx(tissue, cv2.MORPH_OPEN, np.ones((7, 7), np.uint8))
    inside = np.zeros((height, width), np.uint8)
    if box := _main_picture(tissue, width / height):
        corners = cv2.convexHull(cv2.findNonZero(tissue[box.slices]))[:, 0] + (box.x0 + 0.5, box.y0 + 0.5)
        cv2.fillConvexPoly(inside, (corners * (width, height) / _THUMBNAIL).astype(np.int32), (1,))
    return cv2.bitwise_and(view, view, mask=inside)


class SteadyView:
    """The view of each frame of a video in turn. It grows at once, but a dark frame does not shrink or move it."""

    def __init__(self) -> None:
        self._shape: tuple[int, ...] = ()
        self._view: FoundView | None = None
        self._rival: Box | None = None
        self._rival_frames = 0

    def __call__(self, image: np.ndarray) -> Box:
        if image.shape != self._shape:
            self._shape, self._view = image.shape, None
        found = _locate(image)
        if found and (not self._view or self._replaces(found, self._view)):
            self._view = found
        return self._view.box if self._view else whole(image)

    def _replaces(self, found: FoundView, view: FoundView) -> bool:
        lasting, self._rival = self._alike(found.box, self._rival), found.box
        self._rival_frames = self._rival_frames + 1 if lasting else 0
        if self._alike(found.box, view.box):
            return False
        if self._alike(found.box, found.box.joined(view.box)):  # more of it is lit
            return True
        # An inset stays bright while the view is dark, so a picture elsewhere must be larger, or last.
        first_good_look = not view.crisp and found.box.area > view.box.area / 2
        return found.crisp and (
            first_good_look or found.box.area > view.box.area or self._rival_frames >= _CONFIRMING_FRAMES
        )

    def _alike(self, first: Box, second: Box | None) -> bool:
        return second is not None and np.abs(np.subtract(first, second)).max() <= max(self._shape) / 50


def _locate(image: np.ndarray) -> FoundView | None:
    height, width = image.shape[:2]
    found = _look(image) if min(height, width) >= _THUMBNAIL else None
    if not found:
        return None
    side = min(found.box.width, found.box.height) / min(width, height)
    if side < _SMALLEST_VIEW or (side < _SMALL_VIEW and not found.crisp):
        return None
    if found.box.width > width / 2:
        return found
    # A thumbnail of the whole places a small view only roughly, so look again from nearer.
    window = found.box.grown(width // _THUMBNAIL * 2, image.shape)
    nearer = _look(image[window.slices])
    if not nearer or nearer.box.area < found.box.area * 0.6:
        return found
    x0, y0, x1, y1 = nearer.box
    return replace(found, box=Box(window.x0 + x0, window.y0 + y0, window.x0 + x1, window.y0 + y1))


def _look(image: np.ndarray) -> FoundView | None:
    height, width = image.shape[:2]
    small = cv2.resize(image, (_THUMBNAIL, _THUMBNAIL), interpolation=cv2.INTER_NEAREST_EXACT)
    tissue = _tissue(small)
    box = _main_picture(tissue, width / height)
    if not box:
        return None
    view = Box(
        max(0, (box.x0 - 1) * width // _THUMBNAIL),
        max(0, (box.y0 - 1) * height // _THUMBNAIL),
        min(width, (box.x1 + 1) * width // _THUMBNAIL),
        min(height, (box.y1 + 1) * height // _THUMBNAIL),
    )
    return FoundView(view, small, tissue, box)


def _tissue(small: np.ndarray) -> np.ndarray:
    """0 or 1: the pixels that are neither the dark surround, nor paint, nor thin text."""
    red, green, blue = cv2.split(small)
    cool = cv2.max(green, blue)
    level = cv2.max(red, cool)
    rim = np.concatenate([level[1], level[-2], level[:, 1], level[:, -2]])
    dark = np.bincount(rim, minlength=_BACKGROUND_LEVEL)[:_BACKGROUND_LEVEL]
    # A surround can have two tones, black and near-black: take the lighter of the common ones.
    common = np.flatnonzero(dark >= np.clip(dark.max(), rim.size / 50, rim.size / 8))
    lit = level > int(common.max(initial=0)) + 6
    lit &= ~_paint(small, lit)
    flat = cv2.morphologyEx(cool, cv2.MORPH_GRADIENT, _SQUARE) <= 3
    tinted = (cv2.subtract(cool, red) > 70) & lit
    # Dye is tinted too, but shaded; a panel is mostly flat, of one brightness, and smaller than the view.
    count = np.count_nonzero(tinted)
    if (
        np.count_nonzero(lit) / 2 > count > 0
        and np.count_nonzero(tinted & flat) > count / 3
        and cool[tinted].std() < 30
    ):
        lit &= ~tinted
    return cv2.morphologyEx(lit.view(np.uint8), cv2.MORPH_OPEN, _SQUARE)


def _paint(small: np.ndarray, lit: np.ndarray) -> np.ndarray:
    """The pixels of a white, grey or coloured surround, and of its panels."""
    red, green, blue = cv2.split(small)
    change = cv2.max(*(cv2.morphologyEx(plane, cv2.MORPH_GRADIENT, _SQUARE) for plane in (red, green)))
    paint, even = np.zeros_like(lit), (change <= 1) & lit
    for _ in range(_MOST_PAINTS):
        if np.count_nonzero(even) < _PAINT_SHARE * paint.size:
            break
        colours = small[even].astype(np.int32)
        _, firsts, counts = np.unique(colours // 4 @ (1 << 12, 1 << 6, 1), return_index=True, return_counts=True)
        if counts.max() < _PAINT_SHARE * paint.size:
            break
        colour = colours[firsts[counts.argmax()]]
        paint |= cv2.inRange(small, colour - 8, colour + 8) > 0
        even &= ~paint
    # A surround without tissue's red may also be shaded or noisy, if it runs along much of the capture's edge.
    shaded = (change <= 12) & lit & (cv2.subtract(red, cv2.min(green, blue)) < 12) & ~paint
    return paint | cv2.dilate(shaded.view(np.uint8), _SQUARE).view(bool) if edge_share(shaded) > 0.3 else paint


def _main_picture(tissue: np.ndarray, aspect: float) -> Box | None:
    """In the thumbnail, which is square though the capture's width over its height is `aspect`."""
    count, _, stats, _ = cv2.connectedComponentsWithStats(tissue, connectivity=4)
    if count == 1:
        return None
    parts = sorted(stats[1:].tolist(), key=lambda part: -part[4])
    main, *others = (Box(x, y, x + across, y + down) for x, y, across, down, area in parts if area >= parts[0][4] / 4)

    def is_picture(box: Box) -> bool:
        return _NARROWEST < aspect * box.width / box.height < _WIDEST and tissue[box.slices].mean() > 0.6

    for other in others:
        # A dark fold can cut the view in two. An inset is a whole picture of another height, off to one side.
        apart = other.overlap(main) < other.area / 10 and abs(other.height - main.height) > main.height / 10
        if not (apart and is_picture(other) and is_picture(main)):
            main = main.joined(other)
    return _without_adjoining_inset(tissue, main, aspect) if aspect * main.width / main.height > _WIDEST_USUAL else main


def _without_adjoining_inset(tissue: np.ndarray, box: Box, aspect: float) -> Box:
    """An inset that touches the view shows as a step in the height of what is lit."""
    lit = tissue[box.slices]
    heights = len(lit) - lit.argmax(axis=0) - lit[::-1].argmax(axis=0)
    tall = np.flatnonzero((heights > 0.85 * box.height) & lit.any(axis=0))
    if not tall.size:
        return box
    # An octagon's corners slope off beside the tall columns, where an inset keeps one height.
    level = np.flatnonzero((np.abs(np.diff(heights, append=heights[-1])) == 0) & (heights < 0.85 * box.height))
    left, right = level[level < tall[0]], level[level > tall[-1]]
    fewest = box.width / 8
    cut = Box(
        box.x0 + (int(left[-1]) + 1 if len(left) > fewest else 0),
        box.y0,
        box.x0 + (int(right[0]) if len(right) > fewest else box.width),
        box.y1,
    )
    return cut if aspect * cut.width / cut.height > 0.85 else box
