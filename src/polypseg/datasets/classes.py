"""Deciding which of an export's classes are polyps. Where that is unclear, the user is asked; nothing is guessed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from polypseg.datasets.outlines import Outlines
from polypseg.datasets.samples import Dataset, Sample, plain
from polypseg.errors import UsageError

# Whole names only: "no lesion" and "polypectomy snare" show what parts of names are worth.
_POLYPS = {"polyp", "polyps"}
_OTHERS = {"background", "_background_", "instrument", "instruments", "snare", "forceps", "normal", "no polyp"}


def with_classes(datasets: Sequence[Dataset], asked: Sequence[str]) -> list[Dataset]:
    """The datasets with only their polyps labelled. `asked` holds class names, or the values of mask files."""
    known = {plain(name): name for dataset in datasets for name in (*dataset.classes, *_used(dataset))}
    asked = [part for word in asked for part in ([word] if plain(word) in known else word.split(",")) if part.strip()]
    has_files = any(
        sample.mask and not isinstance(sample.mask, Outlines) for each in datasets for sample in each.samples
    )
    for name in asked:
        if plain(name) not in known and not (name.strip().isdecimal() and has_files):
            choices = f"The classes are {', '.join(known.values())}." if known else "Give a mask's values as numbers."
            raise UsageError(f"--classes names {name!r}, which the data does not have. {choices}")

    # The files of one export share their classes, though a small split may not use them all.
    used: dict[object, Counter[str]] = {}
    for dataset in datasets:
        used.setdefault(dataset.given, Counter()).update(_used(dataset))
    values = tuple(int(name) for name in asked if name.strip().isdecimal()) or None
    chosen = []
    for dataset in datasets:
        polyps = (
            _polyp_classes(used[dataset.given], set(map(plain, asked)), dataset) if _used(dataset) else set(_POLYPS)
        )
        chosen.append(_keep(dataset, polyps, values))
    return chosen


def _used(dataset: Dataset) -> Counter[str]:
    """How many shapes each class has. Classes that are colours in mask files count once."""
    outlines = (sample.mask for sample in dataset.samples if isinstance(sample.mask, Outlines))
    colours = Counter(name for name, colour in dataset.classes.items() if colour is not None)
    return colours + Counter(shape.label for each in outlines for shape in each.shapes)


def _polyp_classes(used: Counter[str], asked: set[str], dataset: Dataset) -> set[str]:
    names = set(map(plain, used))
    if asked & (names | set(map(plain, dataset.classes))):
        return asked
    unknown = names - _POLYPS - _OTHERS
    if names & _POLYPS and not unknown:
        return set(_POLYPS)
    if len(unknown) == 1 and len(names - {"background"}) == 1 and not asked:
        return unknown
    listing = ", ".join(f"{name} ({count})" for name, count in used.most_common())
    raise UsageError(
        f"{dataset.given} has the classes {listing}. Say which are polyps with --classes NAME,NAME. "
        "A frame that has none of those then counts as polyp-free."
    )


def _keep(dataset: Dataset, polyps: set[str], values: tuple[int, ...] | None) -> Dataset:
    colours = [colour for name, colour in dataset.classes.items() if colour is not None and plain(name) in polyps]
    problems = list(dataset.problems)

    def narrowed(sample: Sample) -> Sample:
        if not isinstance(sample.mask, Outlines):
            return replace(sample, polyp_values=tuple(colours) or values)
        shapes = [shape for shape in sample.mask.shapes if plain(shape.label) in polyps]
        problems.extend(f"The {shape.origin} has a box but no outline." for shape in shapes if not shape.draw)
        if not shapes and polyps.intersection(map(plain, sample.mask.tags)):
            problems.append(f"{sample.mask} is tagged as a polyp, but has no outline.")
        return replace(sample, mask=replace(sample.mask, shapes=shapes))

    return replace(dataset, samples=[narrowed(sample) for sample in dataset.samples], problems=problems)
