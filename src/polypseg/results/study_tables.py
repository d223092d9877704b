"""The three tables and the index of a results folder, rebuilt from its contents and its review."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from polypseg.files import write_whole
from polypseg.reports.pages import page
from polypseg.results.contents import Contents, StoredRecording
from polypseg.results.decisions import Decisions
from polypseg.results.image_log import ImageFiles
from polypseg.results.outcome import Outcome
from polypseg.results.review_items import KEPT, REJECTED, Item, review_of
from polypseg.tables import to_csv


@dataclass(frozen=True)
class ProcedureRow:
    recording: str
    folder: str
    seconds: float
    frames: int
    complete: bool
    findings: int
    kept: int
    rejected: int
    changed_decisions: int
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
    peak_score: float | None
    status: str
    note: str
    found_by: str
    merged: str
    changed: str
    best_time: float
    frames: int
    folder: str
    thumbnail: str | None
    clip: str | None


@dataclass(frozen=True)
class ImageRow:
    image: str
    polyps: int
    peak_score: float | None
    status: str
    note: str
    corrected: bool
    changed: str
    min_score: float
    mask: str
    overlay: str | None
    source: str


def write_tables(contents: Contents) -> None:
    out, by_place = contents.out, defaultdict(list)
    items = review_of(contents, Decisions(out).standing()).items
    for item in items:
        by_place[item.place].append(item)
    procedures, findings = [], []
    for folder, recording in contents.recordings.items():
        rows = _finding_rows([item for item in by_place[folder] if item.kind in ("finding", "drawn")])
        procedures.append(_procedure_row(recording, rows, sum(item.kind == "changed" for item in by_place[folder])))
        findings += rows
    images = [_image_row(contents, item) for item in items if item.kind == "image"]
    _write_table(out / "procedures.csv", ProcedureRow, procedures)
    _write_table(out / "findings.csv", FindingRow, findings)
    _write_table(out / "images.csv", ImageRow, images)
    shown = {"procedures": procedures, "images": images, "failures": _failures(out), "record": contents.record}
    write_whole(out / "index.html", page("index.html", name=out.resolve().name, **shown))


def note_failures(out: Path, outcomes: Sequence[Outcome]) -> None:
    """Keep the reasons why images have no row, for the index. An image that has since succeeded is dropped."""
    failures = _failures(out) | {each.source: each.problem if each.status == "failed" else None for each in outcomes}
    if failures := {source: problem for source, problem in failures.items() if problem}:
        write_whole(out / "failures.json", json.dumps(failures, indent=1))
    else:
        (out / "failures.json").unlink(missing_ok=True)


def _failures(out: Path) -> dict[str, str | None]:
    return json.loads((out / "failures.json").read_bytes()) if (out / "failures.json").exists() else {}


def _procedure_row(recording: StoredRecording, findings: list[FindingRow], changed: int) -> ProcedureRow:
    summary = recording.summary
    return ProcedureRow(
        recording=recording.label,
        folder=recording.folder,
        seconds=round(max(0.0, summary.seconds - summary.start), 3),
        frames=summary.frames,
        complete=summary.complete,
        findings=len(findings),
        kept=sum(row.status == KEPT for row in findings),
        rejected=sum(row.status == REJECTED for row in findings),
        changed_decisions=changed,
        peak_score=max((each.peak_score for each in summary.polyps), default=None),
        unclear_share=summary.unclear_share,
        min_score=summary.min_score,
        start=summary.start,
        end=summary.end,
        problem=summary.stopped,
        source=summary.source,
    )


def _finding_rows(items: list[Item]) -> list[FindingRow]:
    """One per polyp: merged findings share the row of the one that they went into."""
    parts = defaultdict(list)
    for item in items:
        parts[item.merged_into or item.id].append(item)
    rows = []
    for item in sorted((item for item in items if not item.merged_into), key=lambda item: item.number):
        own, stored = parts[item.id], item.finding
        rows.append(
            FindingRow(
                recording=item.label,
                finding=item.number,
                first_time=round(min(each.first_time for each in own), 3),
                last_time=round(max(each.last_time for each in own), 3),
                peak_score=max((each.score for each in own if each.score is not None), default=None),
                status=item.status,
                note=" ".join(each.note for each in own if each.note),
                found_by="model" if any(each.finding for each in own) else "reviewer",
                merged=" ".join(f"#{each.number}" for each in own if each is not item),
                changed=item.changed,
                best_time=round(stored.best_time if stored else item.first_time, 3),
                frames=sum(each.finding.frames if each.finding else 1 for each in own),
                folder=item.place,
                thumbnail=f"{item.place}/{stored.thumbnail}" if stored else None,
                clip=f"{item.place}/{stored.clip}" if stored and stored.clip else None,
            )
        )
    return rows


def _image_row(contents: Contents, item: Item) -> ImageRow:
    image, files = contents.images[item.place], ImageFiles.of(Path(), item.place)
    return ImageRow(
        image=image.label,
        polyps=len(image.scores),
        peak_score=item.score,
        status=item.status,
        note=item.note,
        corrected=item.correction is not None,
        changed=item.changed,
        min_score=image.min_score,
        mask=files.mask.as_posix(),
        overlay=files.overlay.as_posix() if (contents.out / files.overlay).exists() else None,
        source=image.source,
    )


def _write_table(path: Path, kind: Any, rows: Sequence[Any]) -> None:
    header = ["number", *(column.name for column in fields(kind))]
    body = [
        [number, *(str(cell).lower() if isinstance(cell, bool) else cell for cell in vars(row).values())]
        for number, row in enumerate(rows, 1)
    ]
    # Without the byte-order mark, Excel garbles accents.
    write_whole(path, to_csv([header, *body]).encode("utf-8-sig", errors="replace"))
