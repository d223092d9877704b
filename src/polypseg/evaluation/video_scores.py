"""Scoring a recording's findings: every polyp once, soon, and few false ones."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from polypseg.datasets.recordings import LabelledPolyp, Recording
from polypseg.errors import PolypsegError
from polypseg.evaluation.bootstrap import interval
from polypseg.files import write_whole
from polypseg.media.framing import Box
from polypseg.tables import Cell, render
from polypseg.tracking.frames import FrameResult, PassedFrame

VIDEO_SCORES_VERSION = 1
_MATCHING_IOU = 0.3
_DRAWS = 2000


@dataclass
class Timeline:
    """What was shown of a recording: each frame's time and (finding, box) outlines, and when each finding was made."""

    times: dict[int, float] = field(default_factory=dict)
    outlines: dict[int, list[tuple[int, Box]]] = field(default_factory=dict)
    found_times: dict[int, float] = field(default_factory=dict)

    @staticmethod
    def of(results: Iterable[FrameResult | PassedFrame]) -> "Timeline":
        timeline = Timeline()
        for result in results:
            timeline.times[result.frame] = result.time
            if isinstance(result, FrameResult) and result.polyps:
                timeline.outlines[result.frame] = [(polyp.track or 0, polyp.box) for polyp in result.polyps]
                timeline.found_times = dict.fromkeys(result.confirmed, result.time) | timeline.found_times
        return timeline


@dataclass(frozen=True)
class PolypScore:
    """`delay` runs from its first frame until a finding on it was made. `followed` is the share of its frames that
    its main finding outlines."""

    findings: int
    delay: float | None
    followed: float


@dataclass(frozen=True)
class RecordingScore:
    recording: str
    seconds: float
    false_findings: int
    polyps: list[PolypScore]


@dataclass(frozen=True, repr=False)
class VideoScores:
    """`found` is a share of the polyps, and `delay` a median in seconds. A figure with nothing to count is None."""

    model: str
    recordings: list[RecordingScore]
    found: float | None
    false_per_minute: float
    delay: float | None
    findings_per_polyp: float | None
    intervals: dict[str, list[float]]

    def rows(self) -> list[dict[str, Any]]:
        """One plain row per recording."""
        return [
            asdict(each) | {"polyps": len(each.polyps), "found": sum(polyp.findings > 0 for polyp in each.polyps)}
            for each in self.recordings
        ]

    def table(self, style: str = "text") -> str:
        titles = {
            "found": "Share of polyps found",
            "false_per_minute": "False findings per minute",
            "delay": "Median delay, in seconds",
            "findings_per_polyp": "Findings per polyp found",
        }
        rows: list[list[Cell]] = [["Figure", "Value", "95% low", "95% high"]]
        rows += [[title, getattr(self, name), *self.intervals.get(name, [None] * 2)] for name, title in titles.items()]
        polyps, seconds = (
            sum(len(each.polyps) for each in self.recordings),
            sum(each.seconds for each in self.recordings),
        )
        counts = f"Recordings: {len(self.recordings)}, minutes: {seconds / 60:.1f}, polyps: {polyps}."
        return render(rows, style, [f"{self.model}. {counts}"])

    def save(self, path: str | PathLike[str]) -> None:
        write_whole(Path(path), json.dumps({"format": VIDEO_SCORES_VERSION, "kind": "video", **asdict(self)}))

    def __repr__(self) -> str:
        return self.table()

    def _repr_html_(self) -> str:
        return self.table("html")


def score_recording(recording: Recording, timeline: Timeline) -> RecordingScore:
    times = timeline.times
    if recording.frames not in (None, len(times)):
        raise PolypsegError(f"{recording.name} has {len(times)} frames, and its labels cover {recording.frames}.")
    scores = []
    right: set[int] = set()
    for polyp in recording.polyps:
        frames = _frames_in_view(polyp, times)
        if not frames or not times.keys() >= set(frames):
            raise PolypsegError(f"A label of {recording.name} lies outside its frames, which count from 0.")
        matches = defaultdict(set)
        for frame in frames:
            for number, box in timeline.outlines.get(frame, ()):
                if not polyp.boxes or _iou(box, polyp.boxes[frame]) >= _MATCHING_IOU:
                    matches[number].add(frame)
        shown = [max(times[min(own)], timeline.found_times.get(number, 0)) for number, own in matches.items()]
        delay = round(min(shown) - times[frames[0]], 3) if shown else None
        scores.append(PolypScore(len(matches), delay, max(map(len, matches.values()), default=0) / len(frames)))
        right.update(matches)
    findings = {number for outlines in timeline.outlines.values() for number, _ in outlines}
    seconds = max(times.values()) * len(times) / max(1, len(times) - 1)
    return RecordingScore(recording.name, round(seconds, 3), len(findings - right), scores)


def summarise(model: str, recordings: Sequence[RecordingScore]) -> VideoScores:
    from scipy.special import betaincinv, gammaincinv  # slow to import

    polyps = [polyp for each in recordings for polyp in each.polyps]
    found = [polyp for polyp in polyps if polyp.findings]
    counts = np.array([(each.false_findings, each.seconds / 60) for each in recordings])
    false, minutes = counts.sum(axis=0)
    minutes = max(minutes, 1e-6)
    # Poisson's exact interval, or the bootstrap's where recordings differ more than chance explains.
    low, high = _resampled(counts, lambda drawn: drawn[:, 0].sum() / max(drawn[:, 1].sum(), 1e-6))
    exact = gammaincinv([max(false, 1e-9), false + 1], [0.025, 0.975]) / minutes
    intervals = {"false_per_minute": [min(low, float(exact[0])), max(high, float(exact[1]))]}
    if polyps:
        hits, misses = len(found), len(polyps) - len(found)
        intervals["found"] = betaincinv([hits + 1e-9, hits + 1], [misses + 1, misses + 1e-9], [0.025, 0.975]).tolist()
    delays, repeats = np.array([polyp.delay for polyp in found]), np.array([polyp.findings for polyp in found])
    if len(found) > 1:
        intervals |= {"delay": _resampled(delays, np.median), "findings_per_polyp": _resampled(repeats, np.mean)}
    return VideoScores(
        model,
        list(recordings),
        found=len(found) / len(polyps) if polyps else None,
        false_per_minute=float(false / minutes),
        delay=float(np.median(delays)) if found else None,
        findings_per_polyp=float(repeats.mean()) if found else None,
        intervals=intervals,
    )


def _frames_in_view(polyp: LabelledPolyp, times: dict[int, float]) -> list[int]:
    timed = [frame for frame, time in times.items() if any(start <= time <= end for start, end in polyp.spans)]
    return sorted(polyp.boxes) or timed


def _iou(first: Box, second: Box) -> float:
    return first.overlap(second) / (first.area + second.area - first.overlap(second))


def _resampled(values: np.ndarray, figure: Callable[[np.ndarray], Any]) -> list[float]:
    random = np.random.default_rng(0)
    return interval(np.array([figure(random.choice(values, len(values))) for _ in range(_DRAWS)]))
