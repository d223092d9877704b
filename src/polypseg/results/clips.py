"""A thumbnail and a short clip for each finding. They show the scope's view alone, so that they can be shared."""

from collections import deque
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np

from polypseg.inference.drawing import draw_polyps
from polypseg.inference.polyp import Polyp
from polypseg.media.framing import Box
from polypseg.media.video_writer import VideoWriter
from polypseg.media.view import without_surround
from polypseg.tracking.findings import Finding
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

    def showing(self, track: int | None) -> np.ndarray:
        """A new picture with that track outlined, and without the text that may stand in the view's corners."""
        return draw_polyps(without_surround(self.image), [polyp for polyp in self.polyps if polyp.track == track])


def clip_name(finding: Finding) -> str:
    return f"finding-clips/{finding.polyp.track}.mp4"


class Clips:
    """Writes each finding's clip as the frames come, from a few seconds before it to a few after."""

    def __init__(self, folder: Path, rate: Fraction) -> None:
        self._folder, self._rate = folder, rate
        self._recent: deque[SmallFrame] = deque()
        # By track: the writer, the time of its first frame, and the time at which it ends.
        self._open: dict[int | None, tuple[VideoWriter, float, float]] = {}
        self._begun: set[int | None] = set()

    def add(self, result: FrameResult, in_view: list[Finding]) -> None:
        """`in_view` are the findings as they stand after this frame."""
        frame = SmallFrame.of(result)
        for finding in in_view:
            track = finding.polyp.track
            if track not in self._begun:
                self._begin(finding, frame.time)
            if track in self._open:
                writer, first, _ = self._open[track]
                self._open[track] = writer, first, min(finding.last_time + _MARGIN_SECONDS, first + _LONGEST_SECONDS)
        for track, (writer, first, last) in list(self._open.items()):
            writer.write(frame.showing(track), frame.time - first)
            if frame.time >= last:
                self._open.pop(track)[0].close()
        self._recent.append(frame)
        while self._recent[0].time < frame.time - _MARGIN_SECONDS:
            self._recent.popleft()

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1][0].close()

    def _begin(self, finding: Finding, now: float) -> None:
        track, path = finding.polyp.track, self._folder / clip_name(finding)
        path.parent.mkdir(exist_ok=True)
        writer, first = VideoWriter(path, self._rate), self._recent[0].time if self._recent else now
        self._begun.add(track)
        self._open[track] = writer, first, now
        for frame in self._recent:
            writer.write(frame.showing(track), frame.time - first)
