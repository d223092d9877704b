"""The one road from a video's frames to numbered outlines, for recordings and live sources alike."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from polypseg.errors import PolypsegError
from polypseg.inference.polyp import Polyp
from polypseg.inference.result import Result
from polypseg.media.framing import Box
from polypseg.media.video import TimedFrame, Video
from polypseg.tracking.attention import needs_frames_before
from polypseg.tracking.looks import Look, Looker, Recall, Segment
from polypseg.tracking.motion import Motion
from polypseg.tracking.numbering import Numbering
from polypseg.tracking.quality import Unclear
from polypseg.tracking.second_opinion import Judge, Opinion, SecondOpinions
from polypseg.tracking.tracker import LENIENT_SCORE, Track, Tracker

# A recording's frames wait this long for their tracks to be decided, so that an outline starts where its polyp does.
_HOLD_SECONDS = 0.6


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FrameResult(Result):
    """A `Result` whose `polyps` are the regions that belong to a finding. Each has that finding's number as `track`.

    `frame` counts the source's frames from 0, and `time` is in seconds. `unclear` says why nobody could judge the
    frame, if so, and a `repeated` one shows the picture before it again. `dropped` counts the frames of a live source
    that were skipped so far. `confirmed` has the findings that were made at this frame, and `clearness` rates each
    polyp's picture.
    """

    frame: int
    time: float
    unclear: Unclear | None = None
    repeated: bool = False
    dropped: int = 0
    confirmed: tuple[int, ...] = ()
    opinions: tuple[Opinion, ...] = ()
    clearness: tuple[float, ...] = ()

    @property
    def polyps(self) -> list[Polyp]:
        return [region for region in self.regions if region.track is not None]

    @property
    def blank(self) -> bool:
        return self.unclear == "blank"

    def to_dict(self) -> dict[str, Any]:
        fields = {"frame": self.frame, "time": round(self.time, 6), "blank": self.blank, "unclear": self.unclear}
        return fields | super().to_dict()


@dataclass(frozen=True)
class PassedFrame:
    """A frame between two that showed no likely polyp, which was therefore not looked at. `image()` converts it."""

    frame: int
    time: float
    unclear: Unclear | None
    image: Callable[[], np.ndarray]


@dataclass(frozen=True)
class Watch:
    """How a video is watched: `segment` looks at its frames, and `judge`, if any, gives second opinions.

    `recall` and `opinions` are what an earlier run stored, and spare the networks.
    """

    segment: Segment
    min_score: float
    judge: Judge | None = None
    workers: int = 1
    every_frame: bool = False
    recall: Recall = lambda _: None
    opinions: Mapping[tuple[int, Box], float] = field(default_factory=dict)

    @property
    def lenient_score(self) -> float:
        """Frames are chosen by this, so that another minimum score can be judged from the stored ones."""
        return min(self.min_score, LENIENT_SCORE)


@dataclass(frozen=True)
class _Followed:
    """`clearness` is by the `id` of each track's main region, since the tracks move on while a frame is held."""

    look: Look
    outlines: list[tuple[Polyp, Track]]
    clearness: dict[int, float]
    confirmed: tuple[int, ...]
    opinions: tuple[Opinion, ...]


def follow(video: Video, watch: Watch) -> Generator[FrameResult | PassedFrame, None, None]:
    """Every frame in order. A file loses no frame; a live source skips to its newest."""
    looker, tracker = Looker(watch.segment, watch.recall), Tracker()
    needed = None if watch.every_frame else partial(needs_frames_before, tracker=tracker)
    looks = looker.at_newest(video) if video.live else looker.at_all_that_matter(video, watch.workers, needed)
    with closing(looks), closing(follow_looks(looks, tracker, watch, video.live)) as results:
        for count, result in enumerate(results):
            dropped = result.frame - (video.first_index + count)
            yield replace(result, dropped=dropped) if dropped and isinstance(result, FrameResult) else result


def follow_looks(
    looks: Iterable[Look | TimedFrame], tracker: Tracker, watch: Watch, live: bool
) -> Generator[FrameResult | PassedFrame, None, None]:
    """The frames before an error are still given."""
    held: deque[_Followed | PassedFrame] = deque()
    failure = None
    try:
        for newest in _decide(looks, tracker, watch, live):
            held.append(newest)
            while held and (live or _is_settled(held[0], newest)):
                yield _finished(held.popleft(), watch.min_score)
    except PolypsegError as error:
        failure = error
    yield from (_finished(each, watch.min_score) for each in held)
    if failure:
        raise failure


def _decide(
    looks: Iterable[Look | TimedFrame], tracker: Tracker, watch: Watch, live: bool
) -> Iterator[_Followed | PassedFrame]:
    numbering, last = Numbering(), None
    second = SecondOpinions(watch.judge, watch.opinions, live) if watch.judge else None
    try:
        for look in looks:
            if isinstance(look, TimedFrame):
                yield PassedFrame(look.index, look.time, last.unclear if last else None, look.image)
                continue
            numbering.forget_old(look.time)
            if last and (moving := dict.fromkeys(tracker.tracks + numbering.known)):
                motion = Motion(last.thumbnail, look.thumbnail)
                for track in moving:
                    track.follow(motion)
            last, outlines = look, tracker.update(look)
            opinions = second.update(look, tracker.tracks) if second else []
            confirmed = []
            for track in tracker.tracks:
                is_enough = track.evidence.is_enough_with_opinions if second else track.evidence.is_enough
                if not track.number and track.time == look.time:
                    track.credible = track.credible or is_enough(watch.lenient_score)
                    if track.credible and is_enough(watch.min_score):
                        confirmed.append(numbering.admit(track, tracker.tracks))
            clearness = {id(track.polyp): track.clearness for track in tracker.tracks}
            yield _Followed(look, outlines, clearness, tuple(confirmed), tuple(opinions))
    finally:
        if second:
            second.close()


def _is_settled(each: _Followed | PassedFrame, newest: _Followed | PassedFrame) -> bool:
    if isinstance(each, PassedFrame) or isinstance(newest, PassedFrame):
        return True  # an outline that began before a passed frame would flicker
    return all(track.number for _, track in each.outlines) or newest.look.time - each.look.time > _HOLD_SECONDS


def _finished(each: _Followed | PassedFrame, min_score: float) -> FrameResult | PassedFrame:
    if isinstance(each, PassedFrame):
        return each
    look, found = each.look, each.look.result
    numbers = {id(polyp): track.number for polyp, track in each.outlines}
    carried = [polyp for polyp, track in each.outlines if polyp.carried and track.number]
    shown = *found.regions, *carried
    regions = [replace(region, track=numbers.get(id(region))) for region in shown]
    return FrameResult(
        *(found.image, found.view, regions, min_score, found.logits),
        frame=look.frame,
        time=look.time,
        unclear=look.unclear,
        repeated=look.repeated,
        confirmed=each.confirmed,
        opinions=each.opinions,
        clearness=tuple(each.clearness.get(id(region), 0.0) for region in shown if numbers.get(id(region))),
    )
