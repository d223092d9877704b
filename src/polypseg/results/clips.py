"""A thumbnail and short clips for each finding. They show the scope's view alone, so that they can be shared."""

from collections import deque
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from polypseg.inference.drawing import draw_polyps
from polypseg.inference.polyp import Polyp
from polypseg.media.framing import Box
from polypseg.media.video_writer import VideoWriter
from polypseg.media.view import without_surround
from polypseg.tracking.frames import FrameResult

_SIDE = 512
_MARGIN_SECONDS, _LONGEST_SECONDS = 3.0, 30.0


@dataclass(frozen=True)
class SmallFrame:
    """A frame's view, shrunk, with its polyps in those pixels."""

    time: float
    image: np.ndarray
    polyps: list[Polyp]

    @staticmethod
    def of(result: FrameResult) -> "SmallFrame":
        view = result.view
        scale = min(1.0, _SIDE / max(view.width, view.height))
        size = max(1, round(view.width * scale)), max(1, round(view.height * scale))

        def shrunk(polyp: Polyp) -> Polyp:
            outline = [(round((x - view.x0) * scale), round((y - view.y0) * scale)) for x, y in polyp.outline]
            across, down = zip(*outline, strict=True)
            return replace(polyp, outline=outline, box=Box(min(across), min(down), max(across), max(down)))

        return SmallFrame(result.time, cv2.resize(result.image[view.slices], size), list(map(shrunk, result.polyps)))

    @cached_property
    def plain(self) -> np.ndarray:
        """Without the text that may stand in the view's corners."""
        return without_surround(self.image)

    def showing(self, number: int) -> np.ndarray:
        return draw_polyps(self.plain.copy(), [polyp for polyp in self.polyps if polyp.track == number])


def clip_names(number: int) -> tuple[str, str]:
    """With the outline, and without."""
    return f"finding-clips/{number}.mp4", f"finding-clips/{number}-plain.mp4"


def still_name(frame: int) -> str:
    return f"thumbnails/frame-{frame}.jpg"


class _Clip:
    def __init__(self, folder: Path, number: int, rate: Fraction, start: float) -> None:
        self.number, self.start, self.end = number, start, start
        paths = [folder / name for name in clip_names(number)]
        paths[0].parent.mkdir(exist_ok=True)
        self._outlined, self._plain = (VideoWriter(path, rate) for path in paths)

    def write(self, frame: SmallFrame) -> None:
        self._outlined.write(frame.showing(self.number), frame.time - self.start)
        self._plain.write(frame.plain, frame.time - self.start)

    def close(self) -> None:
        self._outlined.close()
        self._plain.close()


class Clips:
    """Writes each finding's clips as the frames come, from a few seconds before it to a few after."""

    def __init__(self, folder: Path, rate: Fraction) -> None:
        self._begun: set[int] = set()
        self._folder, self._rate = folder, rate
        self._recent: deque[SmallFrame] = deque()
        self._open: dict[int, _Clip] = {}

    def add(self, result: FrameResult) -> None:
        frame = SmallFrame.of(result)
        for number in (polyp.track or 0 for polyp in result.polyps):
            if number not in self._begun:
                self._begin(number, frame.time)
            if clip := self._open.get(number):
                clip.end = min(frame.time + _MARGIN_SECONDS, clip.start + _LONGEST_SECONDS)
        for clip in list(self._open.values()):
            clip.write(frame)
            if frame.time >= clip.end:
                self._open.pop(clip.number).close()
        self._recent.append(frame)
        while self._recent[0].time < frame.time - _MARGIN_SECONDS:
            self._recent.popleft()

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()

    def _begin(self, number: int, now: float) -> None:
        self._begun.add(number)
        start = self._recent[0].time if self._recent else now
        self._open[number] = clip = _Clip(self._folder, number, self._rate, start)
        for frame in self._recent:
            clip.write(frame)
