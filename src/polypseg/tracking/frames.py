"""Segmenting a video frame by frame, with decoding and inference overlapped."""

import math
from collections.abc import Callable, Generator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

from polypseg.inference.polyp import Polyp
from polypseg.inference.result import Result
from polypseg.media.framing import Box
from polypseg.media.video import TimedFrame, Video
from polypseg.media.view import SteadyView
from polypseg.parallel import map_ahead
from polypseg.tracking.feeds import Feed
from polypseg.tracking.tracker import Tracker

_READ_AHEAD = 2
_BLANK_CONTRAST = 6


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FrameResult(Result):
    """A `Result` whose polyps have a `track`.

    `frame` counts the source's frames from 0, and `time` is in seconds. A `blank` frame shows nothing to
    judge. `dropped` counts the frames of a live source that were skipped so far.
    """

    frame: int
    time: float
    blank: bool
    dropped: int = 0

    def to_dict(self) -> dict[str, Any]:
        return {"frame": self.frame, "time": round(self.time, 6), "blank": self.blank, **super().to_dict()}


def is_blank(image: np.ndarray) -> bool:
    """Whether the middle of the picture is one flat colour, as with no signal or a covered lens."""
    height, width = image.shape[:2]
    middle = image[height // 10 : height - height // 10, width // 4 : width - width // 10]
    small = cv2.blur(cv2.resize(middle, (48, 48), interpolation=cv2.INTER_NEAREST), (3, 3))  # evens out noise
    ordered = np.sort(small.reshape(-1, 3).T, kind="stable")
    rare = ordered.shape[1] // 100
    return bool((ordered[:, -rare] - ordered[:, rare]).max() <= _BLANK_CONTRAST)


def segment_frames(
    video: Video,
    segment: Callable[[np.ndarray, Box], Result],
    workers: int,
    recall: Callable[[int], list[Polyp] | None] = lambda _: None,
    min_score: float = 0.0,
) -> Generator[FrameResult, None, None]:
    """Results in order. A file loses no frame; a live source skips to its newest.

    `recall` gives the regions of a frame that was segmented before, by its number. `min_score` applies to those.
    """
    steady_view = SteadyView()

    def prepare(frame: TimedFrame) -> tuple[TimedFrame, Result, bool]:
        """The steps that need the frames in order. The result is final if the last value is true."""
        image, known = frame.image(), recall(frame.index)
        return frame, Result(image, steady_view(image), known or [], min_score), known is not None

    def work(prepared: tuple[TimedFrame, Result, bool]) -> FrameResult:
        frame, found, known = prepared
        blank = is_blank(found.image[found.view.slices])
        if not (blank or known):
            found = segment(found.image, found.view)
        parts = found.image, found.view, found.regions, found.min_score, found.logits
        return FrameResult(*parts, frame=frame.index, time=frame.time, blank=blank)

    with ExitStack() as stack:
        if video.live:
            newest = stack.enter_context(closing(Feed(video, 1, lossy=True)))
            results = (work(prepare(frame)) for frame in newest)
        else:
            decoded = stack.enter_context(closing(Feed(map(prepare, video), _READ_AHEAD)))
            results = stack.enter_context(closing(map_ahead(work, decoded, workers)))
        tracker = Tracker()
        for count, result in enumerate(results):
            dropped = result.frame - (video.first_index + count)
            diagonal = math.hypot(result.view.width, result.view.height)
            tracked = tracker.update(result.polyps, result.time, diagonal)
            yield replace(result, regions=tracked + result.regions[len(tracked) :], dropped=dropped)
