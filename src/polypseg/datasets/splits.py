"""Holding out validation frames so that no polyp is seen on both sides."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from polypseg.datasets.duplicates import clusters, near_duplicates
from polypseg.datasets.samples import Sample
from polypseg.errors import PolypsegError, UsageError


def choose_validation(
    samples: Sequence[Sample], fingerprints: Sequence[np.ndarray], share: float, whole: Sequence[str] = ()
) -> set[int]:
    """Indices of the validation frames: those marked so, or else about `share` of each dataset.

    The datasets and groups named in `whole` are held out as well.
    Frames of one group, and near duplicates, stay together. The choice depends only on names and
    pictures, so every run on the same data holds out the same frames.
    """
    chosen = {index for index, sample in enumerate(samples) if sample.split == "validation"}
    if share and not chosen:
        chosen = hold_out(samples, fingerprints, share)
    for name in whole:
        chosen |= _named(samples, name)
    if len(chosen) == len(samples):
        raise PolypsegError("Every frame is marked for validation, so none is left to train on.")
    return chosen


def _named(samples: Sequence[Sample], name: str) -> set[int]:
    """The frames of a dataset, or of a group, which may be named without its dataset."""

    def names(sample: Sample) -> list[str]:
        return [sample.dataset, sample.group, Path(sample.group).name] if sample.group else [sample.dataset]

    found = {index for index, sample in enumerate(samples) if name.casefold() in map(str.casefold, names(sample))}
    if not found:
        raise UsageError(f"validation.whole names {name!r}, which is neither a dataset nor a group of the data.")
    return found


def hold_out(samples: Sequence[Sample], fingerprints: Sequence[np.ndarray], share: float, salt: str = "") -> set[int]:
    """Indices of whole groups that make up about `share` of each dataset. `salt` gives another draw."""
    groups = clusters(len(samples), chain(_same_group(samples), near_duplicates(fingerprints)))
    if len(groups) < 2:
        raise PolypsegError(
            "All frames belong to one group, so none can be held out. "
            "Add frames of another polyp, or pass --set validation.share=0."
        )
    groups.sort(key=lambda group: hashlib.sha256(os.fsencode(salt + samples[group[0]].name)).digest())
    wanted = {name: share * size for name, size in Counter(sample.dataset for sample in samples).items()}
    taken: Counter[str] = Counter()
    chosen: set[int] = set()
    for group in groups:
        name = samples[group[0]].dataset
        if taken[name] < wanted[name] and taken[name] + len(group) <= 2 * wanted[name]:
            taken[name] += len(group)
            chosen.update(group)
    smallest = min(groups, key=len)
    return chosen if 0 < len(chosen) < len(samples) else set(smallest)


def _same_group(samples: Sequence[Sample]) -> Iterator[tuple[int, int]]:
    first: dict[str, int] = {}
    for index, sample in enumerate(samples):
        if sample.group is not None:
            yield first.setdefault(sample.group, index), index
