"""Doing a study's jobs in this process."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from polypseg.errors import PolypsegError
from polypseg.inference.segmenter import Segmenter
from polypseg.media.kinds import is_stream
from polypseg.parallel import map_ahead
from polypseg.results.image_log import ImageJob
from polypseg.results.image_run import ImageRun
from polypseg.results.outcome import Options, Outcome
from polypseg.results.rows import Row
from polypseg.results.summary import Summary
from polypseg.results.video_plan import VideoJob

if TYPE_CHECKING:
    from polypseg.results.video_run import OpenVideo
    from polypseg.tracking.frames import FrameResult

_SHORT_BYTES = 5 * 10**6


@dataclass(frozen=True)
class LocalWorkers:
    """Setting `stop` ends the work cleanly. `show` gets each frame of a video, and when that ends, if it is known."""

    segmenter: Segmenter
    out: Path
    options: Options
    stop: threading.Event = field(default_factory=threading.Event)
    show: Callable[[VideoJob, "FrameResult", float | None], None] = lambda *_: None
    open_video: "OpenVideo | None" = None

    def images(self, jobs: Sequence[ImageJob]) -> Iterator[tuple[Outcome, Row]]:
        wanted = (job for job in jobs if not self.stop.is_set())
        return map_ahead(ImageRun(self.segmenter, self.out, self.options).process, wanted, self.segmenter.workers)

    def videos(self, jobs: Sequence[VideoJob]) -> Iterator[tuple[VideoJob, Summary | PolypsegError]]:
        for short, alike in groupby(jobs, _is_short):
            # One long recording keeps the cores busy. A short one spends much of its time on its start and its end.
            if short and len(jobs) > 1 and self.segmenter.workers > 1:
                _ = self.segmenter.watcher  # loaded once, before two threads ask for it
                yield from filter(None, map_ahead(self._video, alike, workers=2))
            else:
                yield from filter(None, map(self._video, alike))

    def _video(self, job: VideoJob) -> tuple[VideoJob, Summary | PolypsegError] | None:
        # Slow to import, and many runs see no video.
        from polypseg.media.video import Video
        from polypseg.results.video_run import VideoRun

        if self.stop.is_set():
            return None
        try:
            run = VideoRun(self.segmenter, self.options, self.stop, self.open_video or Video)
            return job, run.process(job, partial(self.show, job))
        except PolypsegError as error:
            return job, error


def _is_short(job: VideoJob) -> bool:
    try:
        return not is_stream(job.source) and Path(job.source).stat().st_size < _SHORT_BYTES
    except OSError:  # its run will say why
        return False
