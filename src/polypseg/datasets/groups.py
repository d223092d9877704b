"""A table that says which sequence or patient each frame belongs to."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from polypseg.datasets.samples import Sample
from polypseg.datasets.spreadsheets import read_rows
from polypseg.errors import UsageError

GROUP_HEADINGS = ("group", "group_id", "patient", "patient_id", "sequence", "video")


def with_groups(samples: Sequence[Sample], table: Path) -> list[Sample]:
    """The samples, grouped as `table` says. It names a frame with or without its extension."""
    rows = read_rows(table, {"frame": ("frame", "image", "name"), "group": GROUP_HEADINGS}, required=2)
    groups = {row["frame"]: row["group"] for _, row in rows}
    found = [groups.get(sample.image.name) or groups.get(sample.image.stem) for sample in samples]
    if not any(found):
        raise UsageError(f"{table} names none of the frames.")
    return [replace(sample, group=group or sample.group) for sample, group in zip(samples, found, strict=True)]
