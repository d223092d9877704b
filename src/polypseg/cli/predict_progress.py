"""What `polypseg predict` tells the user while it works, and at the end."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from rich.progress import Progress

from polypseg.errors import PolypsegError, name_some
from polypseg.media.kinds import is_stream
from polypseg.parallel import map_ahead
from polypseg.results.outcome import Outcome, Status
from polypseg.results.study import Study, VideoOutcome
from polypseg.results.video_plan import VideoJob
from polypseg.terminal import complain, counted, printable, say

if TYPE_CHECKING:
    from polypseg.tracking.frames import FrameResult


class StudyProgress:
    """One bar for all the work, counted in frames, so that the time left is that of the whole archive."""

    def __init__(self, study: Study, bars: Progress) -> None:
        self._out, self._bars = study.out, bars
        self.statuses: Counter[Status] = Counter()
        self._images: Counter[str] = Counter()
        jobs = [] if bars.disable else study.video_jobs
        self._frames = dict(zip((job.folder for job in jobs), map_ahead(_expected_frames, jobs), strict=True))
        self._finished_frames = 0
        self._task = bars.add_task("Images", total=len(study.image_jobs) + sum(self._frames.values()) or None)

    def show_frame(self, job: VideoJob, result: "FrameResult", duration: float | None) -> None:
        end = min(filter(None, (duration, job.end)), default=0)
        share = min(1, (result.time - job.start) / (end - job.start)) if end > job.start else 0
        note = f", {result.dropped} dropped" if result.dropped else ""
        completed = self._finished_frames + share * self._frames.get(job.folder, 0)
        self._bars.update(
            self._task, completed=completed, description=f"{printable(job.label)}: {result.time:.0f} s{note}"
        )

    def report(self, outcome: Outcome) -> None:
        self.statuses[outcome.status] += 1
        if outcome.problem:
            complain(outcome.problem + (" What was processed is saved." if outcome.status == "incomplete" else ""))
        if isinstance(outcome, VideoOutcome):
            self._finished_frames += self._frames.get(outcome.job.folder, 0)
            _describe(outcome)
        else:
            self._finished_frames += outcome.status != "skipped"
            self._images.update([outcome.status, "all", "positive" if outcome.found else "clean"])
        self._bars.update(self._task, completed=self._finished_frames)

    def summarise(self, passed_over: Sequence[Path]) -> None:
        if self._images:
            notes = {"with a polyp": "positive", "done earlier": "skipped", "failed": "failed"}
            counts = (
                f"{self._images[key]} {note}" for note, key in notes.items() if self._images[key] or key == "positive"
            )
            say(f"{counted(self._images['all'], 'image')}: {', '.join(counts)}.")
        if passed_over:
            say(passed_over_note(passed_over))
        say(f"The results are in {self._out}. Open {self._out / 'index.html'}.")
        order: tuple[Status, ...] = ("done", "skipped", "incomplete", "failed")
        say(", ".join(f"{self.statuses[status]} {status}" for status in order) + ".")


def passed_over_note(files: Sequence[Path]) -> str:
    kinds = Counter(file.suffix.lower() or "without an extension" for file in files)
    listing = name_some(f"{count} {kind}" for kind, count in kinds.most_common())
    return f"Passed over {counted(len(files), 'file')} of other kinds: {listing}."


def _describe(outcome: VideoOutcome) -> None:
    summary = outcome.summary
    if not summary or not summary.frames:
        return
    if summary.live and not summary.stopped:
        say(f"The stream ended after {summary.seconds:.1f} s.")
    dropped = f", {summary.dropped} dropped" if summary.live else ""
    earlier = ", done earlier" if outcome.status == "skipped" else ""
    found = f"{counted(outcome.found, 'finding')} in {counted(summary.frames, 'frame')}"
    say(f"{outcome.job.label}: {found}{dropped}{earlier}. See {outcome.job.folder / 'report.html'}.")


def _expected_frames(job: VideoJob) -> int:
    """0 where that cannot be known."""
    from polypseg.media.video import Video

    if is_stream(job.source):
        return 0
    try:
        with closing(Video(job.source)) as video:
            return max(0, round((min(filter(None, (video.duration, job.end)), default=0) - job.start) * video.rate))
    except PolypsegError:
        return 0
