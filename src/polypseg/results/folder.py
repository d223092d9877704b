"""The folder that `predict` writes to: its files' names, its lock, and the record that keeps runs from mixing in it."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from polypseg.errors import UsageError
from polypseg.files import visible_entries, write_whole

RESULTS_VERSION = 2
RECORD, SUMMARY, DECISIONS = "polypseg.json", "polyps.json", "review.sqlite"
# What lies beside the record, and beside each recording's summary.
STUDY_OUTPUTS = (
    *("masks", "overlays", "dicom-seg", "results.jsonl", "failures.json", "coco.json"),
    *("procedures.csv", "findings.csv", "images.csv", "index.html", DECISIONS, "reviewed"),
)
VIDEO_OUTPUTS = (
    *(SUMMARY, "frames.jsonl", "overlay.mp4", "report.html", "segmentation.dcm"),
    *("thumbnails", "finding-clips", "masks"),
)


@dataclass(frozen=True)
class Record:
    """The model and the settings of a folder's results.

    `watcher_sha256` is that of the quick model that looks at video first, if one does.
    `format_1_min_score` is the minimum score of any image rows that an earlier release wrote, since they state none.
    """

    model: str
    model_sha256: str
    threshold: float
    min_score: float = 0.0
    watcher_sha256: str | None = None
    format_1_min_score: float | None = None


def read_record(out: Path) -> Record | None:
    """None if `predict` has not written to `out` yet."""
    if not (out / RECORD).exists():
        return None
    stored = read_stored(out / RECORD)
    if stored.pop("format") == 1:
        stored["format_1_min_score"] = stored.get("min_score", 0.0)
    try:
        return Record(**stored)
    except TypeError:
        raise damaged(out / RECORD) from None


def require_results(out: Path) -> Record:
    record = read_record(out)
    if not record:
        raise UsageError(f"{out} holds no results of `polypseg predict`.")
    return record


def write_record(out: Path, record: Record) -> None:
    write_whole(out / RECORD, json.dumps({"format": RESULTS_VERSION, **asdict(record)}, indent=1))


def read_stored(path: Path) -> dict[str, Any]:
    """A JSON file that `predict` wrote, of a format that this version knows."""
    try:
        stored = json.loads(path.read_bytes())
        newer = stored["format"] > RESULTS_VERSION
    except (ValueError, KeyError, TypeError):
        raise damaged(path) from None
    if newer:
        raise UsageError(f"{path} was written by a newer polypseg. Upgrade, or choose another --out.")
    return stored


def damaged(path: Path) -> UsageError:
    return UsageError(f"{path} is damaged, or not polypseg's. Remove it, or choose another --out.")


def require_own(out: Path) -> None:
    """Refuse a place where results would replace someone else's files."""
    if out.exists() and not out.is_dir():
        raise UsageError(f"{out} is a file. --out takes a folder.")
    if not (out / RECORD).exists():
        for path in (out / name for name in STUDY_OUTPUTS):
            if path.is_file() or (path.is_dir() and any(path.iterdir())):
                raise UsageError(f"{path} exists, and polypseg did not write it. Choose another --out.")


def folder_lock(folder: Path) -> FileLock:
    return FileLock(folder / ".lock")


@contextmanager
def locked(folder: Path, on_wait: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Keeps every other run out of `folder`, after waiting for any that is in it. A killed run's lock ends with it."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = folder_lock(folder)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        on_wait()
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def is_output(path: Path) -> bool:
    """Whether `predict` wrote this file or folder, in this run or any other."""
    if path.name in (RECORD, *STUDY_OUTPUTS) and (path.parent / RECORD).exists():
        return True
    return path.name in VIDEO_OUTPUTS and (path.parent / SUMMARY).exists()


def recording_folders(out: Path) -> Iterator[Path]:
    """The folders below `out` that hold a recording's results. Another study's are left out."""
    for folder in visible_entries(out):
        if folder.is_dir() and not (folder.is_symlink() or is_output(folder) or (folder / RECORD).exists()):
            if (folder / SUMMARY).exists():
                yield folder
            yield from recording_folders(folder)
