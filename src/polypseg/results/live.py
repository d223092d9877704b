"""Watching a live source into a results folder, through lost connections, while others look at its newest frame."""

import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Literal

from polypseg.errors import PolypsegError
from polypseg.inference.segmenter import Segmenter
from polypseg.media.images import encode_jpeg
from polypseg.media.kinds import is_stream
from polypseg.media.video import TimedFrame, Video
from polypseg.parallel import core_count
from polypseg.results.clips import SmallFrame
from polypseg.results.outcome import Options, Outcome
from polypseg.results.study import Study
from polypseg.results.video_plan import VideoJob
from polypseg.results.workers import LocalWorkers
from polypseg.tracking.frames import FrameResult

State = Literal["connecting", "live", "frozen", "blank", "lost", "ended"]

# Together with a viewer's own checks, trouble shows within a second.
_SILENT_SECONDS, _FROZEN_SECONDS = 0.5, 0.6
_RETRY_SECONDS = 1.0
# Two cores cannot both show and segment every frame, so there the model rests between frames.
_FEW_CORES, _REST_SECONDS = 2, 0.045


@dataclass(frozen=True)
class LiveFinding:
    """`folder` is that of its connection, within which its `number` counts."""

    folder: str
    number: int
    time: float
    thumbnail: bytes


class LiveRun:
    """`frame` is the source's newest, which arrived at the monotonic time `arrived`. `result` is the model's newest.

    `on_frame` is called in the reader's thread. Run it while the folder is locked.
    """

    def __init__(self, source: str, segmenter: Segmenter, out: Path, on_frame: Callable[[], None]) -> None:
        self.frame: TimedFrame | None = None
        self.result: FrameResult | None = None
        self.findings: list[LiveFinding] = []
        self.began, self.arrived, self.problem = time.time(), 0.0, ""
        self._source, self._on_frame = source, on_frame
        self._options, self._stop = Options(overlay=False), threading.Event()
        self._plan = partial(Study, out, segmenter, self._options, [], [source])
        self._plan()  # refuses a folder of other settings before anything starts
        self._workers = LocalWorkers(segmenter, out, self._options, self._stop, self._see, self._open)
        self._is_recording, self._ended, self._moved = not is_stream(source), False, 0.0
        self._thread = threading.Thread(target=self._run, daemon=True)

    @property
    def state(self) -> State:
        now = time.monotonic()
        if self._ended:
            return "ended"
        if not (self.frame and self.result):
            return "connecting"
        if now - self.arrived > _SILENT_SECONDS:
            return "lost"
        if self.result.blank:
            return "blank"
        return "frozen" if self.result.repeated and now - self._moved > _FROZEN_SECONDS else "live"

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._stop.set()
        self._thread.join()

    def _run(self) -> None:
        try:
            while not self._stop.is_set():
                self._plan().run(self._workers, self._report)
                if self._is_recording:
                    return
                self._stop.wait(_RETRY_SECONDS)
        except (PolypsegError, OSError) as error:
            self.problem = str(error)
        finally:
            self._ended = True

    def _open(self, source: str, name: str | None, start: float, end: float | None) -> Video:
        video = _ShownVideo(source, name, self._publish)
        self._is_recording, self.problem = video.is_recording, ""
        return video

    def _publish(self, frame: TimedFrame) -> None:
        self.frame, self.arrived = frame, time.monotonic()
        self._on_frame()

    def _see(self, job: VideoJob, result: FrameResult, _: float | None) -> None:
        self.result = result
        if not result.repeated:
            self._moved = time.monotonic()
        for number in result.confirmed:
            if not any((each.folder, each.number) == (job.folder.name, number) for each in self.findings):
                thumbnail = encode_jpeg(SmallFrame.of(result).showing(number), 82)
                self.findings.append(LiveFinding(job.folder.name, number, result.time, thumbnail))

    def _report(self, outcome: Outcome) -> None:
        self.problem = outcome.problem or ""


class _ShownVideo(Video):
    """Shows each frame to `publish` before the model may drop it. A recording plays at its own speed."""

    def __init__(self, source: str, name: str | None, publish: Callable[[TimedFrame], None]) -> None:
        super().__init__(source, name)
        self.is_recording, self.live, self._publish = not self.live, True, publish

    def __iter__(self) -> Iterator[TimedFrame]:
        rest = _REST_SECONDS if core_count() <= _FEW_CORES else 0.0
        began, due = None, 0.0
        for frame in super().__iter__():
            began = began or time.monotonic()
            if self.is_recording:
                time.sleep(max(0.0, began + frame.time - time.monotonic()))
            # The viewer and the model share one conversion.
            shared = TimedFrame(frame.index, frame.time, cache(frame.image))
            self._publish(shared)
            if frame.time >= due:
                due = frame.time + rest
                yield shared
