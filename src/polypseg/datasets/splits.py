"""The one rule for splits: frames of one group, and near duplicates, are linked, and linked frames share a side."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from polypseg.datasets.duplicates import clusters, near_duplicates
from polypseg.datasets.samples import Sample, plain
from polypseg.datasets.split_names import SPLITS
from polypseg.errors import PolypsegError, UsageError, name_some

Fingerprints = Sequence[np.ndarray | None]


def linked_sets(samples: Sequence[Sample], fingerprints: Fingerprints) -> list[list[int]]:
    """The indices of the frames that must stay together. A frame that was not opened has no fingerprint."""
    return clusters(len(samples), chain(_same_group(samples), _alike(fingerprints)))


def leaks(samples: Sequence[Sample], fingerprints: Fingerprints) -> list[str]:
    """A sentence for each linked set whose frames are marked for different sides."""
    found = []
    for members in linked_sets(samples, fingerprints):
        sides = {samples[index].split: samples[index] for index in members if samples[index].split}
        if len(sides) > 1:
            groups = {sample.group for sample in sides.values()}
            one_group = len(groups) == 1 and None not in groups
            what = f"The group {groups.pop()} has frames" if one_group else "Near duplicates, or their groups, lie"
            found.append(
                f"{what} in {' and '.join(sorted(map(str, sides)))}: {name_some(each.key for each in sides.values())}. "
                "Keep them on one side; `polypseg split` writes a list that does."
            )
    return found


def choose_validation(
    samples: Sequence[Sample],
    fingerprints: Fingerprints,
    share: float,
    whole: Sequence[str] = (),
    with_polyp: Set[int] = frozenset(),
) -> set[int]:
    """Indices of the validation frames: those marked so and, if none of them is `with_polyp`, `share` of each dataset.

    The datasets and groups named in `whole` are held out as well, and so is every frame linked to a held-out one.
    The choice depends only on names and pictures, so every run on the same data holds out the same frames.
    """
    sets = linked_sets(samples, fingerprints)
    chosen = {index for index, sample in enumerate(samples) if sample.split == "validation"}
    free = [members for members in sets if chosen.isdisjoint(members)]
    # On polyp-free frames alone, a model that outlines nothing would validate best.
    if share and free and with_polyp.isdisjoint(chosen):
        chosen |= hold_out(samples, free, share)
    for name in whole:
        chosen |= _named(samples, name)
    chosen = {index for members in sets if not chosen.isdisjoint(members) for index in members}
    if len(chosen) == len(samples):
        raise PolypsegError("Every frame is marked for validation, so none is left to train on.")
    return chosen


def draw_splits(
    samples: Sequence[Sample], fingerprints: Fingerprints, validation: float, test: float, seed: int
) -> list[Sample]:
    """The samples, each marked for a side. Frames that are held out already stay so, with those linked to them.

    A side that has no frame yet is drawn from the rest, as this share of all the frames that were free.
    """
    if validation + test >= 1:
        raise UsageError("The validation and test shares leave nothing to train on.")
    sets = linked_sets(samples, fingerprints)
    sides = [max((samples[index].split or "train" for index in members), key=SPLITS.index) for members in sets]
    drawn = 0.0
    for side, share in ((SPLITS[2], test), (SPLITS[1], validation)):
        if share and side not in sides:
            free = [members for members, each in zip(sets, sides, strict=True) if each == "train"]
            chosen = hold_out(samples, free, share / (1 - drawn), f"{seed}{side}")
            sides = [side if members[0] in chosen else each for members, each in zip(sets, sides, strict=True)]
            drawn += share
    by_frame = {index: side for members, side in zip(sets, sides, strict=True) for index in members}
    return [replace(sample, split=by_frame[index]) for index, sample in enumerate(samples)]


def hold_out(samples: Sequence[Sample], sets: Sequence[list[int]], share: float, salt: str = "") -> set[int]:
    """The indices in some of the linked `sets`: about `share` of each dataset. `salt` gives another draw."""
    if len(sets) < 2:
        raise PolypsegError(
            "All frames belong to one group, so none can be held out. Add frames of another polyp, or make the share 0."
        )
    sets = sorted(sets, key=lambda members: hashlib.sha256(os.fsencode(salt + samples[members[0]].name)).digest())
    sizes = Counter(samples[index].dataset for members in sets for index in members)
    taken: Counter[str] = Counter()
    chosen: set[int] = set()
    for members in sets:
        name = samples[members[0]].dataset
        if taken[name] < share * sizes[name] and taken[name] + len(members) <= 2 * share * sizes[name]:
            taken[name] += len(members)
            chosen.update(members)
    smallest = min(sets, key=len)
    return chosen if 0 < len(chosen) < sizes.total() else set(smallest)


def _named(samples: Sequence[Sample], name: str) -> set[int]:
    """The frames of a dataset, or of a group, which may be named with its dataset or without."""

    def names(sample: Sample) -> list[str]:
        short = Path(sample.group or "").name
        return [sample.dataset, sample.group, short, f"{sample.dataset}/{short}"] if sample.group else [sample.dataset]

    found = {index for index, sample in enumerate(samples) if plain(name) in map(plain, names(sample))}
    if not found:
        raise UsageError(f"validation.whole names {name!r}, which is neither a dataset nor a group of the data.")
    return found


def _same_group(samples: Sequence[Sample]) -> Iterator[tuple[int, int]]:
    first: dict[str, int] = {}
    for index, sample in enumerate(samples):
        if sample.group is not None:
            yield first.setdefault(sample.group, index), index


def _alike(fingerprints: Fingerprints) -> Iterator[tuple[int, int]]:
    opened = [(index, each) for index, each in enumerate(fingerprints) if each is not None]
    for earlier, later in near_duplicates([each for _, each in opened]):
        yield opened[earlier][0], opened[later][0]
