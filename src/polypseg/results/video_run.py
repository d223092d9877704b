"""Turning one video into its folder of outputs."""

import json
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path

import numpy as np

from polypseg.errors import PolypsegError
from polypseg.files import file_digest, remove, write_whole
from polypseg.inference.segmenter import Segmenter
from polypseg.media.images import encode_jpeg, encode_png
from polypseg.media.kinds import is_dicom_file, is_stream, public_name
from polypseg.media.video import Video
from polypseg.media.video_writer import VideoWriter
from polypseg.media.view import without_surround
from polypseg.parallel import map_ahead
from polypseg.reports.pages import page
from polypseg.results.clips import Clips, SmallFrame, clip_names, still_name
from polypseg.results.folder import SUMMARY, VIDEO_OUTPUTS
from polypseg.results.frame_log import StoredFrames, frame_row
from polypseg.results.inputs import stamp_of
from polypseg.results.outcome import Options
from polypseg.results.rows import read_rows
from polypseg.results.summary import StoredFinding, Summary, write_summary
from polypseg.results.video_plan import VideoJob
from polypseg.times import clock
from polypseg.tracking.findings import Finding, Findings
from polypseg.tracking.frames import FrameResult, PassedFrame, follow

# Gets each result, and the time at which the video ends, if that is known.
Show = Callable[[FrameResult, float | None], None]
# Takes a source, its name, a start and an end.
OpenVideo = Callable[[str, str | None, float, float | None], Video]

# An earlier run's rows, set aside while they are read again.
_EARLIER_ROWS = ".earlier-frames.jsonl"
# In frames. It gives the encoders work while the tracking waits for a second opinion.
_ENCODER_BACKLOG = 16


@dataclass(frozen=True)
class VideoRun:
    """Setting `stop` ends it cleanly."""

    segmenter: Segmenter
    options: Options = field(default_factory=Options)
    stop: threading.Event = field(default_factory=threading.Event)
    open_video: OpenVideo = Video

    def process(self, job: VideoJob, show: Show = lambda *_: None, name: str | None = None) -> Summary:
        """`name` replaces the source's own in the outputs. Raises only for a stream that cannot be opened.

        Whatever else ends it early, the outputs hold every frame up to there, and "stopped" says why.
        """
        summary = self._new_summary(job, name or public_name(job.source))
        # What an earlier run wrote is kept in step, whatever this one asks for.
        had = {name for name in VIDEO_OUTPUTS if (job.folder / name).exists()}
        overlay, masks = self.options.overlay or "overlay.mp4" in had, self.options.frame_masks or "masks" in had
        try:
            if not is_stream(job.source):
                summary.stamp = stamp_of(Path(job.source))
                summary.sha256 = job.earlier.sha256 if job.earlier else file_digest(Path(job.source))
            video = self.open_video(job.source, name, job.start, job.end)
        except (PolypsegError, OSError) as error:
            if is_stream(job.source):
                raise
            summary.stopped = (
                f"Cannot open {summary.source}: {error.strerror}." if isinstance(error, OSError) else str(error)
            )
            if summary.sha256 or SUMMARY not in had:  # a file that is out of reach may come back as it was
                _begin(job, summary)
                _write_report(job, summary)
            return summary

        with closing(video):
            summary.live = video.live
            _begin(job, summary)
            try:
                summary.stopped = self._write(video, job, summary, show, overlay, masks)
            except PolypsegError as error:
                summary.stopped = str(error)
        summary.complete = not (summary.stopped or job.start or video.ended_early)
        summary.polyps.sort(key=lambda finding: finding.track)
        if not summary.stopped:
            (job.folder / _EARLIER_ROWS).unlink(missing_ok=True)
        _write_report(job, summary)
        write_summary(job.folder, summary)
        if (self.options.dicom or "segmentation.dcm" in had) and summary.frames and is_dicom_file(Path(job.source)):
            from polypseg.results.dicom_export import write_segmentation

            rows = read_rows(job.folder / "frames.jsonl")
            write_segmentation(job.folder / "segmentation.dcm", Path(job.source), rows, summary.model)
        return summary

    def _new_summary(self, job: VideoJob, source: str) -> Summary:
        rule, earlier = self.segmenter.rule, job.earlier
        return Summary(
            *(source, None, self.segmenter.name, rule.threshold, rule.min_score),
            lowest_score=earlier.lowest_score if earlier else 0.0,
            watcher=self.segmenter.watcher.name if self.segmenter.watcher else None,
            every_frame=self.options.frame_masks or bool(earlier and earlier.every_frame),
            start=job.start,
            end=job.end,
            unclear_seconds={},
        )

    def _write(
        self, video: Video, job: VideoJob, summary: Summary, show: Show, overlay: bool, masks: bool
    ) -> str | None:
        """Returns why it stopped early, if it did."""
        folder, findings = job.folder, Findings()
        with ExitStack() as stack:
            stack.callback(lambda: summary.polyps.extend(_stored(each, folder, summary) for each in findings.finish()))
            log = stack.enter_context((folder / "frames.jsonl").open("w", encoding="ascii", buffering=1))
            writer = stack.enter_context(closing(VideoWriter(folder / "overlay.mp4", video.rate))) if overlay else None
            clips = stack.enter_context(closing(Clips(folder, video.rate)))
            earlier = StoredFrames(folder / _EARLIER_ROWS)

            def record(result: FrameResult | PassedFrame) -> FrameResult | PassedFrame:
                print(json.dumps(frame_row(result)), file=log)
                _count(result, summary, float(1 / video.rate))
                if isinstance(result, FrameResult):
                    summary.polyps += [_stored(finding, folder, summary) for finding in findings.add(result)]
                    show(result, video.duration)
                return result

            def encode(result: FrameResult | PassedFrame) -> None:
                if isinstance(result, FrameResult):
                    clips.add(result)
                    if masks:
                        write_whole(folder / "masks" / f"{result.frame:06d}.png", encode_png(result.mask))
                if writer:
                    picture = result.overlay() if isinstance(result, FrameResult) else result.image()
                    writer.write(picture, result.time - job.start)

            summary.every_frame |= masks
            watch = self.segmenter.watch(every_frame=summary.every_frame)
            frames = follow(video, replace(watch, recall=earlier.regions, opinions=earlier.opinions))
            wanted = takewhile(lambda _: not self.stop.is_set(), stack.enter_context(closing(frames)))
            # The log is written first, so that a live reader of it does not wait for the encoders.
            for _ in map_ahead(encode, map(record, wanted), workers=1, per_worker=_ENCODER_BACKLOG):
                pass
        if self.stop.is_set() and not video.live:
            return f"Stopped at {clock(summary.seconds)} of {video.name}, after {summary.frames} frames."
        return None


def _count(result: FrameResult | PassedFrame, summary: Summary, step: float) -> None:
    """Add a frame to the summary. `step` is the usual time from one frame to the next."""
    began, ended = summary.seconds if summary.frames else result.time, round(result.time + step, 6)
    if result.unclear and summary.unclear_seconds is not None:
        so_far = summary.unclear_seconds.get(result.unclear, 0.0)
        summary.unclear_seconds[result.unclear] = round(so_far + ended - began, 6)
    if result.unclear == "blank":
        goes_on = summary.blank and round(summary.blank[-1][1] + step, 6) == began
        summary.blank.append([summary.blank.pop()[0] if goes_on else result.time, result.time])
    if isinstance(result, FrameResult):
        summary.width, summary.height, summary.dropped = result.width, result.height, result.dropped
    summary.frames, summary.seconds = summary.frames + 1, ended


def _begin(job: VideoJob, summary: Summary) -> None:
    """Clear the folder of an earlier attempt, but for rows that can be used again."""
    rows, earlier = job.folder / "frames.jsonl", job.folder / _EARLIER_ROWS
    if not job.earlier:
        earlier.unlink(missing_ok=True)
        rows.unlink(missing_ok=True)
    elif rows.exists() and _line_count(rows) >= _line_count(earlier):  # else a run was killed while it read those
        rows.replace(earlier)
    write_summary(job.folder, summary)
    for name in VIDEO_OUTPUTS:
        if name != SUMMARY:
            remove(job.folder / name)


def _line_count(path: Path) -> int:
    return sum(1 for _ in read_rows(path))


def _stored(finding: Finding, folder: Path, summary: Summary) -> StoredFinding:
    """Also writes the finding's thumbnail."""
    best, polyp, thumbnail = finding.best, finding.polyp, f"thumbnails/{finding.number}.jpg"
    write_whole(folder / thumbnail, encode_jpeg(SmallFrame.of(best).showing(finding.number), 82))
    if not summary.sha256:  # a stream, whose frames a review cannot read again
        still = np.zeros_like(best.image)
        still[best.view.slices] = without_surround(best.image[best.view.slices])
        write_whole(folder / still_name(best.frame), encode_jpeg(still, 95))
    clip, plain_clip = clip_names(finding.number)
    return StoredFinding(
        track=finding.number,
        first_frame=finding.first_frame,
        last_frame=finding.last_frame,
        first_time=finding.first_time,
        last_time=finding.last_time,
        frames=finding.frames,
        best_frame=best.frame,
        best_time=best.time,
        peak_score=finding.peak_score,
        box=list(polyp.box),
        thumbnail=thumbnail,
        clip=clip,
        plain_clip=plain_clip,
        found_time=finding.found_time,
    )


def _write_report(job: VideoJob, summary: Summary) -> None:
    pictures = {finding.track: (job.folder / finding.thumbnail).read_bytes() for finding in summary.polyps}
    write_whole(job.folder / "report.html", page("video.html", summary=summary, name=job.label, pictures=pictures))
