"""Marking frames as train, validation or test, by a published table."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from polypseg.datasets.samples import Sample
from polypseg.datasets.split_names import split_called
from polypseg.datasets.spreadsheets import read_rows
from polypseg.errors import UsageError


def split_by_table(samples: Sequence[Sample], table: Path) -> list[Sample]:
    """The frames that a table of source, frame and split lists, as EndoScene's does.

    A frame comes from the dataset named like its source, or else from one that no source names, such as
    the standard training folder that mixes several.
    """
    rows = read_rows(table, {name: (name,) for name in ("source", "frame", "split")}, required=3)
    sources = {row["source"].casefold() for _, row in rows}
    index = defaultdict(list)
    for sample in samples:
        dataset = sample.dataset.rpartition("/")[2].casefold()
        index[dataset if dataset in sources else None, sample.image.stem].append(sample)
    chosen: dict[Path, Sample] = {}
    for line, row in rows:
        matches = index[row["source"].casefold(), row["frame"]] or index[None, row["frame"]]
        if len(matches) != 1 or matches[0].image in chosen:
            raise UsageError(f"{table}, line {line}: no single frame of the data is {row['source']} {row['frame']}.")
        if not split_called(row["split"]):
            raise UsageError(f"{table}, line {line}: the split is train, validation or test, not {row['split']!r}.")
        chosen[matches[0].image] = replace(matches[0], split=split_called(row["split"]))
    return list(chosen.values())
