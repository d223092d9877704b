"""Recordings with labels: masks or boxes by frame, or the times at which each polyp is in view."""

import json
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

import cv2

from polypseg.datasets.samples import plain
from polypseg.datasets.spreadsheets import MissingColumnsError, read_rows
from polypseg.errors import UsageError, name_some
from polypseg.files import absolute, read_text, walk
from polypseg.media.framing import Box
from polypseg.media.kinds import is_picture, is_video_file
from polypseg.media.masks import read_mask
from polypseg.times import parse_time

_COLUMNS = {
    "recording": ("recording", "video", "file"),
    "polyp": ("polyp", "polyp_id", "id"),
    "start": ("start", "first_time"),
    "end": ("end", "last_time"),
    **{name: (name,) for name in ("frame", "x0", "y0", "x1", "y1")},
}
# Boxes without an id are one polyp if they lie near each other, at most this many frames apart.
_LONGEST_GAP = 30
_SPECK_PIXELS = 16


@dataclass
class LabelledPolyp:
    """Its `boxes` by frame number, or else the `spans` of seconds in which it is in view."""

    boxes: dict[int, Box] = field(default_factory=dict)
    spans: list[tuple[float, float]] = field(default_factory=list)


@dataclass(frozen=True)
class Recording:
    """`frames` is how many it must have, where the labels cover each."""

    name: str
    path: Path
    polyps: list[LabelledPolyp]
    frames: int | None = None


def has_recordings(data: Sequence[Path], polyp_free: Sequence[Path]) -> bool:
    """Whether this is video to score, and not frames that have some video lying beside them."""
    if not data:
        return bool(_videos(polyp_free)) and not any(
            any(walk(each, is_picture)) for each in polyp_free if each.is_dir()
        )
    return any(path in map(absolute, data) or _labels_beside(path) for path in _videos(data))


def find_recordings(data: Sequence[Path], polyp_free: Sequence[Path], table: Path | None) -> list[Recording]:
    """Labels are the rows of one `table`, or lie beside each recording."""
    if missing := [path for path in (*data, *polyp_free) if not path.exists()]:
        raise UsageError(f"{missing[0]} does not exist.")
    clean = _videos(polyp_free)
    videos = {path: name for path, name in _videos(data).items() if path not in clean}
    if not videos and not clean:
        raise UsageError("Found no recordings there.")
    listed = _rows_by_recording(table, list(videos)) if table else {}
    if unlabelled := [name for path, name in videos.items() if not (listed.get(path) or _labels_beside(path))]:
        raise UsageError(
            f"There are no labels for {name_some(unlabelled)}. If a recording shows no polyp, give it a row without "
            "times, or pass it with --polyp-free."
        )
    recordings = [Recording(name, path, []) for path, name in clean.items()]
    for path, name in videos.items():
        recordings.append(Recording(name, path, _from_rows(listed[path])) if path in listed else _beside(name, path))
    return recordings


def _videos(paths: Sequence[Path]) -> dict[Path, str]:
    found: dict[Path, str] = {}
    for path in map(absolute, paths):
        files = walk(path, is_video_file) if path.is_dir() else filter(is_video_file, [path])
        found |= {file: file.relative_to(path.parent).as_posix() for file in files}
    return found


def _labels_beside(path: Path) -> Path | None:
    choices = (path.with_name(path.stem + ending) for ending in (".boxes.json", ".csv", "_masks", "-masks"))
    return next((each for each in choices if each.exists()), None)


def _beside(name: str, path: Path) -> Recording:
    labels = _labels_beside(path)
    assert labels
    if labels.suffix == ".csv":
        return Recording(name, path, _from_rows(_rows(labels)))
    frames = [_boxes_of(mask) for mask in walk(labels, is_picture)] if labels.is_dir() else _read_boxes(labels)
    return Recording(name, path, _linked(dict(enumerate(frames))), len(frames))


def _boxes_of(mask: Path) -> list[Box]:
    _, _, stats, _ = cv2.connectedComponentsWithStats(read_mask(mask).view("uint8"))
    return [Box(x, y, x + across, y + down) for x, y, across, down, area in stats[1:].tolist() if area >= _SPECK_PIXELS]


def _read_boxes(path: Path) -> list[list[Box]]:
    try:
        return [[_box(each["bbox"]) for each in frame] for frame in json.loads(read_text(path))["frames"]]
    except (ValueError, KeyError, TypeError):
        raise UsageError(f'{path} must hold {{"frames": [[{{"bbox": [x0, y0, x1, y1]}}, ...], ...]}}.') from None


def _box(corners: Sequence[str | float]) -> Box:
    box = Box(*(round(float(each)) for each in corners))
    if min(box.width, box.height) <= 0:
        raise ValueError("a box's x1 and y1 must be past its x0 and y0, in pixels")
    return box


def _rows(table: Path) -> list[tuple[str, dict[str, str]]]:
    """(where it stands, its cells) for each row of times or of boxes."""
    for needed in (("start", "end"), ("frame", "x0", "y0", "x1", "y1")):
        columns = {name: _COLUMNS[name] for name in needed} | _COLUMNS
        try:
            return [(f"{table}, line {line}", row) for line, row in read_rows(table, columns, len(needed))]
        except MissingColumnsError:
            continue
    raise UsageError(f"{table} needs a header row with start and end, or with frame, x0, y0, x1 and y1.")


def _rows_by_recording(table: Path, videos: list[Path]) -> dict[Path, list[tuple[str, dict[str, str]]]]:
    listed = defaultdict(list)
    for where, row in _rows(table):
        ending = "/".join(PureWindowsPath(plain(row["recording"])).parts)  # takes either kind of slash
        matches = [
            path
            for path in videos
            if not ending or any(plain(each.as_posix()).endswith(f"/{ending}") for each in (path, path.with_suffix("")))
        ]
        if len(matches) != 1:
            raise UsageError(f"{where}: {row['recording']!r} names {name_some(matches) or 'none of the recordings'}.")
        listed[matches[0]].append((where, row))
    return dict(listed)


def _from_rows(rows: list[tuple[str, dict[str, str]]]) -> list[LabelledPolyp]:
    polyps: dict[str, LabelledPolyp] = defaultdict(LabelledPolyp)
    unnamed: dict[int, list[Box]] = defaultdict(list)
    for where, row in rows:
        try:
            if row["start"] or row["end"]:
                start, end = parse_time(row["start"]), parse_time(row["end"])
                if end < start:
                    raise ValueError("it ends before it starts")
                polyps[plain(row["polyp"]) or where].spans.append((start, end))
            elif row["x0"] or row["x1"]:
                frame, box = int(row["frame"]), _box([row[name] for name in Box._fields])
                if row["polyp"]:
                    polyps[plain(row["polyp"])].boxes[frame] = box
                else:
                    unnamed[frame].append(box)
        except (ValueError, OverflowError, UsageError) as error:
            raise UsageError(f"{where}: {error}") from None
    return [*polyps.values(), *_linked(unnamed)]


def _linked(frames: dict[int, list[Box]]) -> list[LabelledPolyp]:
    polyps: list[LabelledPolyp] = []
    recent: list[tuple[int, Box, LabelledPolyp]] = []
    for frame, boxes in sorted(frames.items()):
        recent = [each for each in recent if frame - each[0] <= _LONGEST_GAP]
        pairs = sorted(
            (math.dist(box.centre, last.centre) / max(box.diagonal, last.diagonal), index, place)
            for index, box in enumerate(boxes)
            for place, (_, last, _) in enumerate(recent)
        )
        places: dict[int, int] = {}
        for distance, index, place in pairs:
            if distance <= 1 and index not in places and place not in places.values():
                places[index] = place
        for index, box in enumerate(boxes):
            if index in places:
                polyp = recent[places[index]][2]
                recent[places[index]] = frame, box, polyp
            else:
                polyps.append(polyp := LabelledPolyp())
                recent.append((frame, box, polyp))
            polyp.boxes[frame] = box
    return polyps
