"""Uploaded videos, processed one at a time in the background."""

import secrets
import shutil
import tempfile
import threading
import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Literal

from polypseg.errors import PolypsegError, UsageError
from polypseg.inference.segmenter import Segmenter
from polypseg.results.summary import Summary
from polypseg.results.video_plan import VideoJob
from polypseg.results.video_run import VideoRun
from polypseg.tracking.frames import FrameResult

State = Literal["queued", "running", "done", "failed"]


@dataclass
class Job:
    """A job that is "done" with an `error` has outputs for part of its video."""

    id: str
    name: str
    folder: Path
    run: VideoRun
    state: State = "queued"
    progress: float | None = 0.0
    frames: int = 0
    error: str | None = None
    summary: Summary | None = None
    ended: bool = False
    last_wanted: float = 0.0
    future: Future[None] | None = None

    def work(self) -> None:
        self.state = "running"
        try:
            job = VideoJob(str(self.folder / "upload"), self.folder, self.name)
            self.summary = self.run.process(job, self._show, self.name)
            self.error = self.summary.stopped
        except (PolypsegError, OSError) as error:
            self.error = getattr(error, "strerror", None) or str(error)
        finally:
            (self.folder / "upload").unlink(missing_ok=True)
            self.progress, self.ended, self.last_wanted = 1.0, True, time.monotonic()
            self.state = "done" if self.summary and self.summary.frames else "failed"

    def _show(self, result: FrameResult, duration: float | None) -> None:
        self.frames, self.progress = result.frame + 1, min(1.0, result.time / duration) if duration else None


class Jobs:
    """Each job's files live in a private temporary folder, and go when the job does."""

    def __init__(self) -> None:
        self._jobs: dict[str, Job] = {}
        self._deleted: deque[str] = deque(maxlen=1000)
        self._worker, self._turn = ThreadPoolExecutor(1), threading.Lock()

    def unfinished(self) -> int:
        return sum(not job.ended for job in list(self._jobs.values()))

    def get(self, key: str) -> Job | None:
        """Asking for a job keeps it from expiring."""
        if job := self._jobs.get(key):
            job.last_wanted = time.monotonic()
        return job

    def submit(self, upload: BinaryIO, name: str, segmenter: Segmenter, key: str | None) -> Job:
        """A client that chooses the `key` can cancel the job before it has heard of it."""
        job = Job(key or secrets.token_hex(16), name, Path(tempfile.mkdtemp(prefix="polypseg-")), VideoRun(segmenter))
        try:
            with (job.folder / "upload").open("wb") as file:
                shutil.copyfileobj(upload, file)
            with self._turn:
                if job.id in self._jobs or job.id in self._deleted:
                    raise UsageError("A job with that key exists, or was cancelled.")
                job.future, self._jobs[job.id] = self._worker.submit(job.work), job
        except (OSError, UsageError):
            shutil.rmtree(job.folder)
            raise
        return job

    def delete(self, key: str) -> None:
        """Cancel the job if it is unfinished, and remove its files before returning."""
        with self._turn:
            job = self._jobs.pop(key, None)
            self._deleted.append(key)
        if job and job.future:
            job.run.stop.set()
            if not job.future.cancel():
                job.future.exception()  # waits for the frame in hand
            shutil.rmtree(job.folder, ignore_errors=True)

    def expire(self, seconds: float) -> None:
        for job in list(self._jobs.values()):
            if job.ended and time.monotonic() - job.last_wanted >= seconds:
                self.delete(job.id)

    def close(self) -> None:
        for key in reversed(list(self._jobs)):
            self.delete(key)
        self._worker.shutdown()
