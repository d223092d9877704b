"""The recordings of a results folder: which folder each gets, and what is left to do."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from polypseg.media.kinds import is_dicom_file, is_stream, public_name
from polypseg.results.folder import RECORD, STUDY_OUTPUTS, VIDEO_OUTPUTS, recording_folders
from polypseg.results.inputs import Input, stamp_if_unchanged
from polypseg.results.names import UniqueNames, first_choice
from polypseg.results.outcome import Options
from polypseg.results.summary import Summary, read_summary

_RESERVED = {RECORD, *STUDY_OUTPUTS, *VIDEO_OUTPUTS}


@dataclass(frozen=True)
class VideoJob:
    """`label` names it in messages. `earlier` is a summary of the same bytes, whose rows can be used again."""

    source: str
    folder: Path
    label: str
    start: float = 0.0
    end: float | None = None
    earlier: Summary | None = None

    @property
    def needs_network(self) -> bool:
        earlier = self.earlier
        return not earlier or bool(earlier.stopped) or (earlier.start, earlier.end) != (self.start, self.end)

    def is_finished(self, min_score: float, options: Options) -> bool:
        if self.needs_network or not self.earlier or self.earlier.min_score != min_score:
            return False
        needed = ["frames.jsonl", "report.html"]
        needed += [
            name for each in self.earlier.polyps for name in (each.thumbnail, each.clip, each.plain_clip) if name
        ]
        wanted = {
            "overlay.mp4": options.overlay,
            "masks": options.frame_masks,
            "segmentation.dcm": options.dicom and is_dicom_file(Path(self.source)),
        }
        needed += [name for name, asked in wanted.items() if asked]
        return all((self.folder / name).exists() for name in needed)


def plan_videos(out: Path, videos: Sequence[Input | str], min_score: float, options: Options) -> list[VideoJob]:
    """A job for each recording or stream, and for each other stored recording that has another minimum score."""
    stored = {folder: read_summary(folder) for folder in recording_folders(out)}
    names = UniqueNames(folder.relative_to(out).as_posix() for folder in stored)
    # What was seen live cannot be seen again, so it is never redone or replaced.
    stored = {folder: summary for folder, summary in stored.items() if not summary.live}
    by_source = defaultdict(list)
    for folder, summary in stored.items():
        by_source[summary.source].append(folder)

    def job_in(folder: Path, path: Path, label: str, start: float, end: float | None) -> VideoJob:
        summary = stored.pop(folder)
        stamp = stamp_if_unchanged(path, summary.stamp, summary.sha256)
        usable = stamp and summary.lowest_score <= min_score
        return VideoJob(str(path), folder, label, start, end, replace(summary, stamp=stamp) if usable else None)

    jobs = []
    for video in videos:
        if isinstance(video, str):
            label = public_name(video) if is_stream(video) else f"live {Path(video).stem}"
            folder = _new_folder(out, Path(re.sub(r"\W+", "-", label).strip("-")), names)
            jobs.append(VideoJob(video, folder, label, options.start, options.end))
            continue
        label, usual = video.relative.as_posix(), out / first_choice(video.relative)
        own = by_source[str(video.path)] or ([usual] if _moved(stored.get(usual), video.path) else [])
        # A wider part takes over the folder of a narrower one. Any other part gets its own, so that nothing is lost.
        covered = [folder for folder in own if stored[folder].lies_within(options.start, options.end)]
        if covered:
            widest = max(covered, key=lambda folder: stored[folder].frames)
            jobs.append(job_in(widest, video.path, label, options.start, options.end))
        else:
            folder = _new_folder(out, video.relative, names)
            jobs.append(VideoJob(str(video.path), folder, label, options.start, options.end))
    for folder, summary in list(stored.items()):
        if summary.min_score != min_score and summary.frames:
            label = folder.relative_to(out).with_name(Path(summary.source).name).as_posix()
            jobs.append(job_in(folder, Path(summary.source), label, summary.start, summary.end))
    return jobs


def _moved(summary: Summary | None, path: Path) -> bool:
    """Whether the summary's recording is gone from its place, and `path` has its bytes."""
    if not summary or not summary.sha256 or Path(summary.source).exists():
        return False
    return bool(stamp_if_unchanged(path, None, summary.sha256))


def _new_folder(out: Path, relative: Path, names: UniqueNames) -> Path:
    def usable(name: str) -> bool:
        folder = out / name
        taken = folder.is_file() or any((folder / each).exists() for each in VIDEO_OUTPUTS)
        return not taken and folder.name.casefold() not in _RESERVED

    # A folder called "masks", say, would be taken for an output of the recording or the study above it.
    parents = (f"{part}_" if part.casefold() in _RESERVED else part for part in relative.parent.parts)
    return out / names.claim(Path(*parents, relative.name), usable)
