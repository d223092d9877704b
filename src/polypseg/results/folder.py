"""The folder that `predict` writes to, and the record that keeps different runs from mixing in it."""

import json
from pathlib import Path
from typing import Any

from polypseg.errors import UsageError
from polypseg.files import write_whole
from polypseg.inference.segmenter import Segmenter
from polypseg.media.kinds import is_stream
from polypseg.results.inputs import UniqueNames

RESULTS_VERSION = 1
RECORD = "polypseg.json"
IMAGE_OUTPUTS = ("masks", "overlays", "results.jsonl", "coco.json")
VIDEO_OUTPUTS = ("polyps.json", "frames.jsonl", "overlay.mp4", "report.html", "thumbnails", "masks")


def claim_folder(out: Path, segmenter: Segmenter) -> None:
    """Make `out` this model's folder, or refuse if it holds another's results or someone else's files."""
    if out.exists() and not out.is_dir():
        raise UsageError(f"{out} is a file. --out takes a folder.")
    record = {
        "format": RESULTS_VERSION,
        "model": segmenter.name,
        "model_sha256": segmenter.digest,
        **segmenter.rule.adjustable,
    }
    if not (out / RECORD).exists():
        for path in (out / name for name in IMAGE_OUTPUTS):
            if path.is_file() or (path.is_dir() and any(path.iterdir())):
                raise UsageError(f"{path} exists, and polypseg did not write it. Choose another --out.")
        write_whole(out / RECORD, json.dumps(record, indent=1))
        return
    stored = {"min_score": 0.0} | read_record(out / RECORD)  # a record without one kept every region
    if any(stored.get(key) != record[key] for key in ("model_sha256", *segmenter.rule.adjustable)):
        raise UsageError(
            f"{out} holds results of another model or other settings ({stored.get('model')}, threshold "
            f"{stored.get('threshold')}, minimum score {stored['min_score']}). "
            "Choose another --out, or delete that folder."
        )


def read_record(path: Path) -> dict[str, Any]:
    """A JSON file that `predict` wrote, of a format that this version knows."""
    try:
        stored = json.loads(path.read_bytes())
        newer = stored["format"] > RESULTS_VERSION
    except (ValueError, KeyError, TypeError):
        raise UsageError(f"{path} is damaged, or not polypseg's. Choose another --out.") from None
    if newer:
        raise UsageError(f"{path} was written by a newer polypseg. Upgrade, or choose another --out.")
    return stored


def is_output(path: Path) -> bool:
    """Whether `predict` wrote this file or folder, in this run or any other."""
    if path.name in IMAGE_OUTPUTS and (path.parent / RECORD).exists():
        return True
    return path.name in VIDEO_OUTPUTS and (path.parent / "polyps.json").exists()


def video_folder(out: Path, source: str, relative: Path, names: UniqueNames) -> Path:
    """The folder that an earlier run used for the recording `source`, or else a free one."""

    def usable(name: str) -> bool:
        folder = out / name
        if (folder / "polyps.json").exists():
            # A stream cannot be processed again, so its results are never replaced.
            return not is_stream(source) and read_record(folder / "polyps.json")["source"] == source
        reserved = name.casefold() in {*IMAGE_OUTPUTS, *VIDEO_OUTPUTS, RECORD}
        return not (reserved or folder.is_file() or any((folder / each).exists() for each in VIDEO_OUTPUTS))

    return out / names.claim(relative, usable)
