"""The images of a results folder: what `results.jsonl` holds, and what is left to do."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from polypseg.files import replacing
from polypseg.media.kinds import is_dicom_file
from polypseg.media.masks import read_mask
from polypseg.results.folder import Record
from polypseg.results.inputs import Input, stamp_if_unchanged
from polypseg.results.names import UniqueNames, first_choice, source_names
from polypseg.results.outcome import Options, Outcome
from polypseg.results.rows import Row, read_rows


@dataclass(frozen=True)
class ImageFiles:
    mask: Path
    overlay: Path
    dicom: Path

    @staticmethod
    def of(out: Path, name: str) -> "ImageFiles":
        return ImageFiles(out / f"masks/{name}.png", out / f"overlays/{name}.jpg", out / f"dicom-seg/{name}.dcm")


@dataclass(frozen=True)
class ImageJob:
    """`earlier` is a stored row that has all the regions, so that the network need not run."""

    path: Path
    name: str
    earlier: Row | None = None


class ImageLog:
    """Rows are only ever appended, and the last row of a name counts, so a kill loses nothing."""

    def __init__(self, out: Path, record: Record) -> None:
        self._out, self._record, self._path = out, record, out / "results.jsonl"

    def rows(self) -> Iterator[Row]:
        last = {row["name"]: number for number, row in enumerate(read_rows(self._path))}
        # A row of format 1 holds only the regions that reached the minimum score of its day.
        lacking = dict.fromkeys(("min_score", "lowest_score"), self._record.format_1_min_score)
        for number, row in enumerate(read_rows(self._path)):
            if last[row["name"]] == number and not row.get("withdrawn"):
                yield row | {key: value for key, value in lacking.items() if key not in row}

    def append(self, rows: Sequence[Row]) -> None:
        with self._path.open("a", encoding="ascii") as log:
            log.writelines(json.dumps(row) + "\n" for row in rows)

    def compact(self) -> None:
        """Leave one whole row per image."""
        if self._path.exists():
            with replacing(self._path) as partial, partial.open("w", encoding="ascii") as log:
                log.writelines(json.dumps(row) + "\n" for row in self.rows())

    def plan(self, inputs: Sequence[Input], options: Options) -> tuple[list[ImageJob], list[Outcome], list[Row]]:
        """The jobs, the outcomes of the images that need none, and rows to append for files that moved or were touched.

        Stored images that are not among `inputs` get a job too if the minimum score has changed.
        """
        left = {str(each.path): each for each in inputs}
        by_name = {first_choice(each.relative): each for each in inputs}
        known = {row["name"]: row["source"] for row in self.rows()}
        new = left.keys() - known.values()
        jobs, skipped, updates = [], [], []
        for row in self.rows():
            path, given = Path(row["source"]), left.get(row["source"])
            twin = by_name.get(row["name"])
            moved = twin is not None and str(twin.path) in new and not path.exists()
            if twin and moved and stamp_if_unchanged(twin.path, None, row["sha256"]):
                path, given = twin.path, twin
            if not given and row["min_score"] == self._record.min_score:
                continue
            left.pop(str(path), None)
            stamp = stamp_if_unchanged(path, row.get("stamp"), row["sha256"])
            if not stamp or row["lowest_score"] > self._record.min_score:
                jobs.append(ImageJob(path, row["name"]))
                continue
            current = row | {"source": str(path), "stamp": stamp}
            if not self._is_finished(current, options):
                jobs.append(ImageJob(path, row["name"], current))
                continue
            skipped.append(Outcome(str(path), "skipped", len(row["polyps"])))
            if current != row:
                updates.append(current)
        names = UniqueNames(known)
        return jobs + [ImageJob(each.path, names.claim(each.relative)) for each in left.values()], skipped, updates

    def masks(self) -> Iterator[tuple[str, np.ndarray, Path]]:
        """(a name that tells the image from the others, its mask, its path) for every result in the folder."""
        outputs = [(row["name"], row["source"]) for row in self.rows()]
        for image_name, (name, source) in zip(source_names(outputs), outputs, strict=True):
            yield image_name, read_mask(ImageFiles.of(self._out, name).mask), Path(source)

    def _is_finished(self, row: Row, options: Options) -> bool:
        files = ImageFiles.of(self._out, row["name"])
        return (
            row["min_score"] == self._record.min_score
            and files.mask.exists()
            and (not options.overlay or files.overlay.exists())
            and (not options.dicom or files.dicom.exists() or not is_dicom_file(Path(row["source"])))
        )
