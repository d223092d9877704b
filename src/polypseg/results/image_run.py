"""Segmenting many image files into one folder, skipping what an earlier run finished."""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from polypseg.errors import PolypsegError
from polypseg.files import file_digest, replacing, write_whole
from polypseg.inference.segmenter import Segmenter
from polypseg.media.images import encode_jpeg, encode_png, read_image
from polypseg.media.masks import read_mask
from polypseg.parallel import map_ahead
from polypseg.results.inputs import Input, UniqueNames


@dataclass(frozen=True)
class Outcome:
    """What became of one input: `polyps` counts what was found, unless there was an `error`."""

    polyps: int = 0
    skipped: bool = False
    error: str | None = None


def stored_rows(out: Path) -> Iterator[dict[str, Any]]:
    """The whole lines of `results.jsonl`; a line that a kill cut short is left out."""
    path = out / "results.jsonl"
    if not path.exists():
        return
    with path.open("rb") as file:
        for line in file:
            try:
                yield json.loads(line)
            except ValueError:
                continue


class ImageRun:
    """Writes masks, overlays and `results.jsonl` into `out`, which `claim_folder` has approved."""

    def __init__(self, segmenter: Segmenter, out: Path, overlays: bool = True) -> None:
        self.segmenter, self.out, self.overlays = segmenter, out, overlays

    def process(self, inputs: Sequence[Input]) -> Iterator[Outcome]:
        """One outcome for each input, finished ones first."""
        names, finished = self._take_stock({str(each.path) for each in inputs})
        yield from (Outcome(polyps, skipped=True) for polyps in finished.values())
        free = UniqueNames(names.values())
        todo = [
            (each.path, names.get(str(each.path)) or free.claim(each.relative))
            for each in inputs
            if str(each.path) not in finished
        ]
        with (self.out / "results.jsonl").open("a", encoding="ascii") as log:
            for outcome, row in map_ahead(lambda job: self._segment(*job), todo, self.segmenter.workers):
                if row:
                    print(json.dumps(row), file=log, flush=True)
                yield outcome

    def masks(self) -> Iterator[tuple[str, np.ndarray, Path]]:
        """(the image's name as the outputs mirror it, its mask, its path) for every result in the folder."""
        rows = [(row["name"], Path(row["source"])) for row in stored_rows(self.out)]
        names = [(Path(name).parent / source.name).as_posix() for name, source in rows]
        if len(set(names)) < len(names):  # separate runs brought files of one name
            common = os.path.commonpath([source for _, source in rows])
            names = [source.relative_to(common).as_posix() for _, source in rows]
        for image_name, (name, source) in zip(names, rows, strict=True):
            yield image_name, read_mask(self._mask(name)), source

    def _take_stock(self, wanted: set[str]) -> tuple[dict[str, str], dict[str, int]]:
        """Drop what is out of date. Returns each known source's name, and the polyp counts of finished ones."""
        names, finished = {}, {}
        with replacing(self.out / "results.jsonl") as partial, partial.open("w", encoding="ascii") as log:
            for row in stored_rows(self.out):
                source, name = row["source"], row["name"]
                if source in names:
                    continue
                names[source] = name
                if source in wanted:
                    if not self._is_current(row):
                        self._mask(name).unlink(missing_ok=True)
                        self._overlay(name).unlink(missing_ok=True)
                        continue
                    finished[source] = len(row["polyps"])
                print(json.dumps(row), file=log)
        return names, finished

    def _is_current(self, row: dict[str, Any]) -> bool:
        if not self._mask(row["name"]).exists() or (self.overlays and not self._overlay(row["name"]).exists()):
            return False
        try:
            return file_digest(Path(row["source"])) == row["sha256"]
        except OSError:
            return False

    def _segment(self, path: Path, name: str) -> tuple[Outcome, dict[str, Any] | None]:
        try:
            content = path.read_bytes()
            result = self.segmenter(read_image(content, str(path)))
        except OSError as error:
            return Outcome(error=f"Cannot read {path}: {error.strerror}."), None
        except PolypsegError as error:
            return Outcome(error=str(error)), None
        write_whole(self._mask(name), encode_png(result.mask))
        if self.overlays:
            write_whole(self._overlay(name), encode_jpeg(result.overlay()))
        digest = hashlib.sha256(content).hexdigest()
        return Outcome(len(result.polyps)), {"source": str(path), "name": name, "sha256": digest, **result.to_dict()}

    def _mask(self, name: str) -> Path:
        return self.out / "masks" / f"{name}.png"

    def _overlay(self, name: str) -> Path:
        return self.out / "overlays" / f"{name}.jpg"
