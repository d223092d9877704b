"""What a results folder holds, without the rows of its recordings' frames."""

from dataclasses import dataclass, replace
from pathlib import Path

from polypseg.files import natural_key
from polypseg.results.folder import Record, recording_folders, require_results
from polypseg.results.image_log import ImageLog
from polypseg.results.names import source_names
from polypseg.results.summary import Summary, read_summary


@dataclass(frozen=True)
class StoredImage:
    """`name` is that of its outputs, and `label` tells it from every other image. `shapes` has each polyp's box and
    area."""

    name: str
    label: str
    source: str
    sha256: str
    stamp: str | None
    min_score: float
    scores: list[float]
    shapes: list[list[int]]


@dataclass(frozen=True)
class StoredRecording:
    folder: str
    label: str
    summary: Summary


@dataclass(frozen=True)
class Contents:
    """Recordings go by their folders, and images by their names."""

    out: Path
    record: Record
    recordings: dict[str, StoredRecording]
    images: dict[str, StoredImage]


def read_contents(out: Path) -> Contents:
    record = require_results(out)
    return Contents(out, record, _recordings(out), _images(out, record))


def _recordings(out: Path) -> dict[str, StoredRecording]:
    summaries = {folder.relative_to(out).as_posix(): read_summary(folder) for folder in recording_folders(out)}
    # Live runs from one source differ only in their folders.
    files = {
        folder: each.source for folder, each in summaries.items() if Path(each.source).is_absolute() and not each.live
    }
    labels = dict(zip(files, source_names(list(files.items())), strict=True))
    return {folder: StoredRecording(folder, labels.get(folder, folder), each) for folder, each in summaries.items()}


def _images(out: Path, record: Record) -> dict[str, StoredImage]:
    images = [
        StoredImage(
            *(row["name"], "", row["source"], row["sha256"], row.get("stamp"), row["min_score"]),
            scores=[polyp["score"] for polyp in row["polyps"]],
            shapes=[[*polyp["box"], polyp["area"]] for polyp in row["polyps"]],
        )
        for row in ImageLog(out, record).rows()
    ]
    images.sort(key=lambda image: natural_key(image.name))
    labels = source_names([(image.name, image.source) for image in images])
    return {image.name: replace(image, label=label) for image, label in zip(images, labels, strict=True)}
