"""A two-column table that says which sequence or patient each frame belongs to."""

import csv
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from polypseg.datasets.samples import Sample
from polypseg.errors import UsageError


def with_groups(samples: Sequence[Sample], table: Path) -> list[Sample]:
    """The samples, grouped as `table` says: a frame's name without extension, then its group."""
    with table.open(encoding="utf-8-sig", newline="") as file:
        groups = {row[0].strip(): row[1].strip() for row in csv.reader(file) if len(row) >= 2}
    if not any(sample.image.stem in groups for sample in samples):
        raise UsageError(f"The first column of {table} names none of the frames.")
    return [replace(sample, group=groups.get(sample.image.stem, sample.group)) for sample in samples]
