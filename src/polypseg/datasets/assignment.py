"""Marking frames as train, validation or test, by a published table or by a seeded draw."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from polypseg.datasets.samples import SPLIT_NAMES, Sample, Split
from polypseg.datasets.splits import hold_out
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
        if row["split"].lower() not in SPLIT_NAMES:
            raise UsageError(f"{table}, line {line}: the split is train, validation or test, not {row['split']!r}.")
        chosen[matches[0].image] = replace(matches[0], split=SPLIT_NAMES[row["split"].lower()])
    return list(chosen.values())


def split_at_random(
    samples: Sequence[Sample], fingerprints: Sequence[np.ndarray], validation: float, test: float, seed: int
) -> list[Sample]:
    """Groups and near duplicates stay on one side."""
    if validation + test >= 1:
        raise UsageError("The validation and test shares leave nothing to train on.")
    splits: list[Split] = ["train"] * len(samples)
    draws: list[tuple[Split, float]] = [("test", test), ("validation", validation / (1 - test))]
    for name, share in draws:
        left = [index for index, split in enumerate(splits) if split == "train"]
        if share:
            for place in hold_out([samples[i] for i in left], [fingerprints[i] for i in left], share, f"{seed}{name}"):
                splits[left[place]] = name
    return [replace(sample, split=split) for sample, split in zip(samples, splits, strict=True)]
