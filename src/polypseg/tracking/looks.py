"""Which frames the watching model is shown. That follows from the pictures alone, so every run makes one choice."""

import math
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from polypseg.inference.polyp import Polyp
from polypseg.inference.result import Result
from polypseg.media.framing import Box
from polypseg.media.video import TimedFrame
from polypseg.media.view import SteadyView
from polypseg.parallel import map_ahead
from polypseg.tracking.feeds import Feed
from polypseg.tracking.quality import Unclear, why_unclear
from polypseg.tracking.thumbnail import Thumbnail

Segment = Callable[[np.ndarray, Box], Result]
# A frame's regions by its number, if an earlier run stored them.
Recall = Callable[[int], list[Polyp] | None]

# While nothing shows, a look every tenth of a second finds whatever stays long enough to become a finding.
_KEY_SECONDS = 0.095
# After any region, every frame is looked at for this long. Else a faint finding's outline would flicker.
WATCH_SECONDS = 0.5


@dataclass(frozen=True, eq=False)
class Look:
    """A frame that was looked at. A `repeated` picture shares the `thumbnail` of its first showing."""

    frame: int
    time: float
    result: Result
    thumbnail: Thumbnail
    unclear: Unclear | None = None
    repeated: bool = False


def clearness(look: Look, polyp: Polyp) -> float:
    """Higher for a sharp, sure sighting that the view's edge does not cut. A sliver is all rim, and so looks sharp."""
    box, view = polyp.box, look.result.view
    to_edge = min(box.x0 - view.x0, box.y0 - view.y0, view.x1 - box.x1, view.y1 - box.y1)
    return polyp.score * look.thumbnail.sharpness(box) * (0.1 if to_edge < view.diagonal / 50 else 1)


# The frames that were passed over before a key frame, and the look at that. The last group may have no key.
_Group = tuple[list[TimedFrame], Look | None]


class Looker:
    def __init__(self, segment: Segment, recall: Recall) -> None:
        self._segment, self._recall, self._steady_view = segment, recall, SteadyView()

    def at_newest(self, frames: Iterable[TimedFrame]) -> Generator[Look, None, None]:
        """For a live source: each frame that is the newest when the model is free."""
        last = None
        with closing(Feed(frames, 1, lossy=True)) as newest:
            for frame in newest:
                yield (last := self._after(last, self._glance(frame)))

    def at_all_that_matter(
        self, frames: Iterable[TimedFrame], workers: int, every_frame: bool
    ) -> Generator[Look | TimedFrame, None, None]:
        """Every frame in order, as a look or, where it was passed over, as it came."""
        with (
            closing(Feed(self._groups(frames, 0 if every_frame else _KEY_SECONDS), 2)) as groups,
            closing(map_ahead(self._look_at_key, groups, workers)) as keyed,
            closing(map_ahead(self._fill, self._watched(keyed), workers)) as filled,
        ):
            for group in filled:
                yield from group

    def _groups(self, frames: Iterable[TimedFrame], seconds: float) -> Iterator[tuple[_Group, bool]]:
        """With whether the key repeats the one before. The frames before an error are still given."""
        passed: list[TimedFrame] = []
        key = None
        try:
            for frame in frames:
                if key and frame.time < key.time + seconds:
                    passed.append(frame)
                    continue
                glance = self._glance(frame)
                repeats = key is not None and glance.thumbnail.repeats(key.thumbnail)
                key = replace(glance, thumbnail=key.thumbnail) if key and repeats else glance
                yield (passed, key), repeats
                passed = []
        except Exception:
            yield (passed, None), False
            raise
        yield (passed, None), False

    def _look_at_key(self, flagged: tuple[_Group, bool]) -> _Group:
        (passed, key), repeats = flagged
        return passed, self._look(key) if key and not repeats else key

    def _watched(self, groups: Iterable[_Group]) -> Iterator[tuple[_Group, Look | None]]:
        """With the key before, if the frames between the two are to be looked at."""
        last, until = None, -math.inf
        for passed, key in groups:
            if key and last and key.thumbnail is last.thumbnail:
                key = _repeated(key, last)
            if key and key.result.regions:
                until = key.time + WATCH_SECONDS
            yield (passed, key), last if last and last.time < until else None
            last = key

    def _fill(self, watched: tuple[_Group, Look | None]) -> list[Look | TimedFrame]:
        (passed, key), last = watched
        filled: list[Look | TimedFrame] = []
        for frame in passed:
            if last:
                last = self._after(last, self._glance(frame, last.result))
            filled.append(last or frame)
        return [*filled, key] if key else filled

    def _glance(self, frame: TimedFrame, beside: Result | None = None) -> Look:
        """A look that has no regions yet. Only key frames come in order, so the others take the view `beside` them."""
        image = frame.image()
        if beside is None:
            view = self._steady_view(image)
        else:
            view = beside.view if beside.image.shape == image.shape else SteadyView()(image)
        return Look(frame.index, frame.time, Result(image, view, []), Thumbnail.of(image, view))

    def _after(self, last: Look | None, glance: Look) -> Look:
        return _repeated(glance, last) if last and glance.thumbnail.repeats(last.thumbnail) else self._look(glance)

    def _look(self, glance: Look) -> Look:
        result, unclear, known = glance.result, why_unclear(glance.thumbnail), self._recall(glance.frame)
        if known is not None:
            result = replace(result, regions=known)
        elif unclear != "blank":
            result = self._segment(result.image, result.view)
        return replace(glance, result=result, unclear=unclear)


def _repeated(glance: Look, first: Look) -> Look:
    result = replace(first.result, image=glance.result.image)
    return replace(first, frame=glance.frame, time=glance.time, result=result, repeated=True)
