"""One run of `predict` over a results folder: what to do, who does it, and the tables at the end."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from polypseg.datasets.coco import to_coco
from polypseg.errors import PolypsegError, UsageError, name_some
from polypseg.files import write_whole
from polypseg.inference.segmenter import Segmenter
from polypseg.media.kinds import is_stream
from polypseg.model_info import SHIPPED, WATCHING_MODEL
from polypseg.results.contents import read_contents
from polypseg.results.folder import Record, read_record, write_record
from polypseg.results.image_log import ImageJob, ImageLog
from polypseg.results.inputs import Input
from polypseg.results.outcome import Options, Outcome, Status
from polypseg.results.rows import Row
from polypseg.results.study_tables import note_failures, write_tables
from polypseg.results.summary import Summary, read_summary, write_summary
from polypseg.results.video_plan import VideoJob, plan_videos


class Workers(Protocol):
    """Whoever does the jobs: this process, or a cluster."""

    def images(self, jobs: Sequence[ImageJob]) -> Iterator[tuple[Outcome, Row]]: ...

    def videos(self, jobs: Sequence[VideoJob]) -> Iterator[tuple[VideoJob, Summary | PolypsegError]]: ...


@dataclass(frozen=True, kw_only=True)
class VideoOutcome(Outcome):
    """`summary` is None if nothing could be written."""

    job: VideoJob
    summary: Summary | None = None


class Study:
    """The plan for bringing `out` up to date. Make and use it while the folder is locked. Planning writes nothing."""

    def __init__(
        self, out: Path, segmenter: Segmenter, options: Options, images: Sequence[Input], videos: Sequence[Input | str]
    ) -> None:
        self.out, self.options = out, options
        self.record = _record_for(out, segmenter)
        self._log = ImageLog(out, self.record)
        self.image_jobs, self._skipped_images, self._updates = self._log.plan(images, options)
        self.video_jobs: list[VideoJob] = []
        self._skipped_videos: list[VideoJob] = []
        for job in plan_videos(out, videos, self.record.min_score, options):
            (self._skipped_videos if job.is_finished(self.record.min_score, options) else self.video_jobs).append(job)
        self._require_possible(
            segmenter, {each if isinstance(each, str) else str(each.path) for each in (*images, *videos)}
        )

    def run(self, workers: Workers, report: Callable[[Outcome], None]) -> None:
        """Do the jobs, and `report` every input. However it ends, the tables hold what the folder does."""
        write_record(self.out, self.record)
        self._log.compact()  # a kill may have left half a line
        outcomes = list(self._skipped_images)
        try:
            self._report_skipped(report)
            for outcome, row in workers.images(self.image_jobs):
                self._log.append([row])
                outcomes.append(outcome)
                report(outcome)
            for job, ending in workers.videos(self.video_jobs):
                report(_video_outcome(job, ending))
        finally:
            self._log.compact()
            note_failures(self.out, outcomes)
            write_record(self.out, self.record)  # tells an open review to read the folder again
            write_tables(read_contents(self.out))
        # Once asked for, the COCO file is kept in step with the masks.
        if self.options.coco or (self.out / "coco.json").exists():
            write_whole(self.out / "coco.json", to_coco(self._log.masks()))

    def _report_skipped(self, report: Callable[[Outcome], None]) -> None:
        if self._updates:
            self._log.append(self._updates)
        for outcome in self._skipped_images:
            report(outcome)
        for job in self._skipped_videos:
            assert job.earlier
            summary = replace(job.earlier, source=job.source)
            if summary != read_summary(job.folder):  # the file was moved or touched
                write_summary(job.folder, summary)
            report(VideoOutcome(job.source, "skipped", len(summary.polyps), job=job, summary=summary))

    def _require_possible(self, segmenter: Segmenter, given: set[str]) -> None:
        sources = [*(str(job.path) for job in self.image_jobs), *(job.source for job in self.video_jobs)]
        if gone := [source for source in sources if source not in given and not Path(source).is_file()]:
            raise UsageError(
                f"Another minimum score means new pictures for all of {self.out}, but {name_some(gone)} cannot be "
                "read again. Give the sources where they are now, or choose another --out."
            )
        if self.video_jobs and bool(self.record.watcher_sha256) != segmenter.has_watcher:
            raise UsageError(f"The recordings in {self.out} go to two models. Leave out --model, or use another --out.")
        fresh_video = any(job.needs_network for job in self.video_jobs)
        fresh = fresh_video or any(not job.earlier for job in self.image_jobs)
        if fresh and segmenter.digest != self.record.model_sha256:
            raise self._outdated(self.record.model)
        if fresh_video and segmenter.watcher_digest != self.record.watcher_sha256:
            raise self._outdated(WATCHING_MODEL)

    def _outdated(self, model: str) -> UsageError:
        return UsageError(
            f"{self.out} holds results of an earlier release's {model}, and this work needs the network. "
            f"Choose another --out. `polypseg index {self.out}` gives the folder's tables as it is."
        )


def as_in_folder(segmenter: Segmenter, out: Path) -> Segmenter:
    """A folder keeps its settings until it is given others."""
    stored = read_record(out)
    if not stored:
        return segmenter
    segmenter = segmenter if stored.watcher_sha256 else segmenter.alone()
    return segmenter.with_settings(threshold=stored.threshold, min_score=stored.min_score)


def _record_for(out: Path, segmenter: Segmenter) -> Record:
    """Refuses a folder that holds another model's results. An earlier release of a shipped model is let through."""
    rule, stored = segmenter.rule, read_record(out)
    if not stored:
        return Record(segmenter.name, segmenter.digest, rule.threshold, rule.min_score, segmenter.watcher_digest)
    same_model = stored.model_sha256 == segmenter.digest or (stored.model == segmenter.name and stored.model in SHIPPED)
    if not same_model or stored.threshold != rule.threshold:
        raise UsageError(
            f"{out} holds results of another model or other settings ({stored.model}, threshold {stored.threshold}). "
            "Choose another --out, or delete that folder."
        )
    return replace(stored, min_score=rule.min_score)


def _video_outcome(job: VideoJob, ending: Summary | PolypsegError) -> VideoOutcome:
    if isinstance(ending, PolypsegError):
        return VideoOutcome(job.label if is_stream(job.source) else job.source, "failed", 0, str(ending), job=job)
    if not ending.stopped:
        return VideoOutcome(ending.source, "done", len(ending.polyps), job=job, summary=ending)
    status: Status = "incomplete" if ending.frames else "failed"
    return VideoOutcome(ending.source, status, len(ending.polyps), ending.stopped, job=job, summary=ending)
