"""Which frames the watching model is shown. Timing has no say in that, so every run makes one choice."""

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

# A look every tenth of a second finds whatever stays long enough to become a finding.
_KEY_SECONDS = 0.095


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
                yield (last := _after(last, self._look(_compared(self._glance(frame), last))))

    def at_all_that_matter(
        self, frames: Iterable[TimedFrame], workers: int, needed: Callable[[Look], bool] | None = None
    ) -> Generator[Look | TimedFrame, None, None]:
        """Every frame in order, as a look or, where it was passed over, as it came.

        `needed` says whether the frames before a key frame matter, and is asked once all earlier ones were taken.
        Without it, every frame does.
        """
        last = None
        with (
            closing(Feed(self._groups(frames, _KEY_SECONDS if needed else 0), 2)) as groups,
            closing(map_ahead(self._look_at_key, groups, workers)) as keyed,
        ):
            for passed, key in keyed:
                key = _after(last, key) if key else None
                if passed and last and needed and needed(key or last):
                    yield from self._between(passed, last, workers)
                else:
                    yield from passed
                if key:
                    yield (last := key)

    def _groups(self, frames: Iterable[TimedFrame], seconds: float) -> Iterator[_Group]:
        """The frames before an error are still given."""
        passed: list[TimedFrame] = []
        key = None
        try:
            for frame in frames:
                if key and frame.time < key.time + seconds:
                    passed.append(frame)
                else:
                    yield passed, (key := _compared(self._glance(frame), key))
                    passed = []
        except Exception:
            yield passed, None
            raise
        yield passed, None

    def _look_at_key(self, group: _Group) -> _Group:
        passed, key = group
        return passed, self._look(key) if key else None

    def _between(self, frames: list[TimedFrame], key: Look, workers: int) -> Iterator[Look]:
        def glances(before: Look) -> Iterator[Look]:
            for frame in frames:
                yield (before := _compared(self._glance(frame, key.result), before))

        last = key
        with closing(map_ahead(self._look, glances(key), workers)) as looks:
            for look in looks:
                yield (last := _after(last, look))

    def _glance(self, frame: TimedFrame, beside: Result | None = None) -> Look:
        """A look that has no regions yet. Only key frames come in order, so the others take the view `beside` them."""
        image = frame.image()
        if beside is None:
            view = self._steady_view(image)
        else:
            view = beside.view if beside.image.shape == image.shape else SteadyView()(image)
        return Look(frame.index, frame.time, Result(image, view, []), Thumbnail.of(image, view))

    def _look(self, glance: Look) -> Look:
        if glance.repeated:
            return glance
        result, unclear, known = glance.result, why_unclear(glance.thumbnail), self._recall(glance.frame)
        if known is not None:
            result = replace(result, regions=known)
        elif unclear != "blank":
            result = self._segment(result.image, result.view)
        return replace(glance, result=result, unclear=unclear)


def _compared(glance: Look, before: Look | None) -> Look:
    """Marks a repeated picture, which needs no look of its own."""
    if before and glance.thumbnail.repeats(before.thumbnail):
        return replace(glance, thumbnail=before.thumbnail, repeated=True)
    return glance


def _after(before: Look | None, look: Look) -> Look:
    """Gives a repeated picture what was seen in it before."""
    if before and look.repeated:
        return replace(look, result=replace(before.result, image=look.result.image), unclear=before.unclear)
    return look
