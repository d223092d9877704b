"""The three tables and the index of a results folder, rebuilt from its contents."""

import json
from collections.abc import Sequence
from dataclasses import astuple, dataclass, fields
from pathlib import Path
from typing import Any

from polypseg.files import natural_key, write_whole
from polypseg.reports.pages import page
from polypseg.results.folder import Record, recording_folders
from polypseg.results.image_log import ImageFiles, ImageLog
from polypseg.results.names import source_names
from polypseg.results.outcome import Outcome
from polypseg.results.summary import read_summary
from polypseg.tables import to_csv

UNREVIEWED = "unreviewed"


@dataclass(frozen=True)
class ProcedureRow:
    recording: str
    folder: str
    seconds: float
    frames: int
    complete: bool
    findings: int
    peak_score: float | None
    unclear_share: float | None
    min_score: float
    start: float
    end: float | None
    problem: str | None
    source: str


@dataclass(frozen=True)
class FindingRow:
    recording: str
    finding: int
    first_time: float
    last_time: float
    peak_score: float
    status: str
    best_time: float
    frames: int
    folder: str
    thumbnail: str
    clip: str | None


@dataclass(frozen=True)
class ImageRow:
    image: str
    polyps: int
    peak_score: float | None
    status: str
    min_score: float
    mask: str
    overlay: str | None
    source: str


def write_tables(out: Path, record: Record) -> None:
    procedures, findings = _recordings(out)
    images = _images(out, record)
    _write_table(out / "procedures.csv", ProcedureRow, procedures)
    _write_table(out / "findings.csv", FindingRow, findings)
    _write_table(out / "images.csv", ImageRow, images)
    contents = {"procedures": procedures, "images": images, "failures": _failures(out)}
    write_whole(out / "index.html", page("index.html", name=out.resolve().name, record=record, **contents))


def note_failures(out: Path, outcomes: Sequence[Outcome]) -> None:
    """Keep the reasons why images have no row, for the index. An image that has since succeeded is dropped."""
    failures = _failures(out) | {each.source: each.problem if each.status == "failed" else None for each in outcomes}
    if failures := {source: problem for source, problem in failures.items() if problem}:
        write_whole(out / "failures.json", json.dumps(failures, indent=1))
    else:
        (out / "failures.json").unlink(missing_ok=True)


def _failures(out: Path) -> dict[str, str | None]:
    return json.loads((out / "failures.json").read_bytes()) if (out / "failures.json").exists() else {}


def _recordings(out: Path) -> tuple[list[ProcedureRow], list[FindingRow]]:
    summaries = {folder.relative_to(out).as_posix(): read_summary(folder) for folder in recording_folders(out)}
    files = {folder: summary.source for folder, summary in summaries.items() if Path(summary.source).is_absolute()}
    names = dict(zip(files, source_names(list(files.items())), strict=True))
    procedures, findings = [], []
    for folder, summary in summaries.items():
        name = names.get(folder, folder)  # streams from one address differ only in their folders
        procedures.append(
            ProcedureRow(
                recording=name,
                folder=folder,
                seconds=round(max(0.0, summary.seconds - summary.start), 3),
                frames=summary.frames,
                complete=summary.complete,
                findings=len(summary.polyps),
                peak_score=max((each.peak_score for each in summary.polyps), default=None),
                unclear_share=summary.unclear_share,
                min_score=summary.min_score,
                start=summary.start,
                end=summary.end,
                problem=summary.stopped,
                source=summary.source,
            )
        )
        findings += [
            FindingRow(
                recording=name,
                finding=each.track,
                first_time=round(each.first_time, 3),
                last_time=round(each.last_time, 3),
                peak_score=each.peak_score,
                status=UNREVIEWED,
                best_time=round(each.best_time, 3),
                frames=each.frames,
                folder=folder,
                thumbnail=f"{folder}/{each.thumbnail}",
                clip=f"{folder}/{each.clip}" if each.clip else None,
            )
            for each in summary.polyps
        ]
    return procedures, findings


def _images(out: Path, record: Record) -> list[ImageRow]:
    stored = sorted(
        (
            (row["name"], row["source"], row["min_score"], [polyp["score"] for polyp in row["polyps"]])
            for row in ImageLog(out, record).rows()
        ),
        key=lambda each: natural_key(each[0]),
    )
    rows = []
    for image, (name, source, min_score, scores) in zip(
        source_names([each[:2] for each in stored]), stored, strict=True
    ):
        files = ImageFiles.of(Path(), name)
        overlay = files.overlay.as_posix() if (out / files.overlay).exists() else None
        peak = max(scores, default=None)
        rows.append(ImageRow(image, len(scores), peak, UNREVIEWED, min_score, files.mask.as_posix(), overlay, source))
    return rows


def _write_table(path: Path, kind: Any, rows: Sequence[Any]) -> None:
    header = ["number", *(column.name for column in fields(kind))]
    body = [
        [number, *(str(cell).lower() if isinstance(cell, bool) else cell for cell in astuple(row))]
        for number, row in enumerate(rows, 1)
    ]
    # Without the byte-order mark, Excel garbles accents.
    write_whole(path, to_csv([header, *body]).encode("utf-8-sig", errors="replace"))
