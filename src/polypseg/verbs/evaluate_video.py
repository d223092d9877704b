"""`polypseg.evaluate_video`."""

from collections.abc import Callable
from contextlib import closing
from os import PathLike
from pathlib import Path

from polypseg.datasets.discovery import DataSource, as_paths
from polypseg.datasets.recordings import find_recordings
from polypseg.errors import PolypsegError, UsageError
from polypseg.evaluation.video_scores import Timeline, VideoScores, score_recording, summarise
from polypseg.files import file_digest
from polypseg.inference.segmenter import AnyModel, Segmenter
from polypseg.media.framing import Box
from polypseg.media.video import Video
from polypseg.parallel import worker_count
from polypseg.results.folder import recording_folders, require_results
from polypseg.results.rows import read_rows
from polypseg.results.summary import read_summary
from polypseg.terminal import progress_bars
from polypseg.tracking.frames import follow


def evaluate_video(
    data: DataSource = (),
    model: AnyModel | None = None,
    *,
    labels: str | PathLike[str] | None = None,
    predictions: str | PathLike[str] | None = None,
    polyp_free: DataSource = (),
) -> VideoScores:
    """Score the findings that `predict` makes in the recordings of `data`, or has stored in the folder `predictions`.

    `labels` is one CSV file for all of them, if they have none beside them. For settings, give a `Segmenter`.
    """
    if predictions and model is not None:
        raise UsageError("Give either a model (--model) or a folder of results (--predictions).")
    recordings = find_recordings(as_paths(data), as_paths(polyp_free), Path(labels) if labels else None)
    name, timeline_of = _stored(Path(predictions)) if predictions else _watched(model)
    with progress_bars() as progress:
        tracked = progress.track(recordings, description="Scoring")
        return summarise(name, [score_recording(each, timeline_of(each.path)) for each in tracked])


def _watched(model: AnyModel | None) -> tuple[str, Callable[[Path], Timeline]]:
    segmenter = model if isinstance(model, Segmenter) else Segmenter(model, workers=worker_count())

    def timeline_of(path: Path) -> Timeline:
        with closing(Video(path)) as video:
            return Timeline.of(follow(video, segmenter.watch(every_frame=False)))

    return segmenter.name + (f" with {segmenter.watcher.name}" if segmenter.watcher else ""), timeline_of


def _stored(out: Path) -> tuple[str, Callable[[Path], Timeline]]:
    require_results(out)
    summaries = {folder: read_summary(folder) for folder in recording_folders(out)}
    folders = {summary.sha256: folder for folder, summary in summaries.items() if summary.complete and not summary.live}

    def timeline_of(path: Path) -> Timeline:
        folder = folders.get(file_digest(path))
        if not folder:
            raise PolypsegError(f"{out} has no complete results for {path}.")
        timeline = Timeline(found_times={each.track: each.found_time or 0 for each in summaries[folder].polyps})
        for row in read_rows(folder / "frames.jsonl"):
            timeline.times[row["frame"]] = row["time"]
            # Format 1 also numbers tracks that never became findings.
            listed = [each for each in row["polyps"] if each["track"] in timeline.found_times]
            timeline.outlines[row["frame"]] = [(each["track"], Box(*each["box"])) for each in listed]
        return timeline

    return str(out), timeline_of
