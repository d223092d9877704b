"""What `polypseg check` reports about inspected frames."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

from polypseg.datasets.duplicates import clusters, near_duplicates
from polypseg.datasets.inspection import InspectedFrame, inverted_masks
from polypseg.datasets.polyp_sizes import SIZE_CLASSES
from polypseg.errors import name_some
from polypseg.files import write_whole
from polypseg.media.masks import WITH_IGNORED
from polypseg.terminal import counted

CHECK_VERSION = 1


@dataclass(frozen=True)
class DatasetCounts:
    frames: int
    distinct: int
    empty_masks: int
    groups: int
    splits: dict[str, int]
    encodings: dict[str, int]
    polyp_sizes: dict[str, int]


@dataclass(frozen=True)
class Overlap:
    """A frame that is also in the other data, and its closest match there."""

    dataset: str
    frame: str
    match_dataset: str
    match: str
    exact: bool


@dataclass(frozen=True, repr=False)
class Check:
    """`problems` stop training, and `warnings` do not. Duplicates come in sets of frames."""

    datasets: dict[str, DatasetCounts]
    problems: list[str]
    warnings: list[str]
    exact_duplicates: list[list[str]]
    near_duplicates: list[list[str]]
    against: list[Overlap]

    def rows(self) -> list[dict[str, Any]]:
        """One plain row per dataset."""
        names = ("frames", "distinct", "empty_masks", "groups")
        return [
            {"dataset": dataset} | {name: getattr(each, name) for name in names} | each.polyp_sizes
            for dataset, each in self.datasets.items()
        ]

    def save(self, path: str | PathLike[str]) -> None:
        write_whole(Path(path), json.dumps({"format": CHECK_VERSION, **asdict(self)}, indent=1))

    def description(self) -> list[str]:
        """Lines on everything but the problems."""
        lines = []
        for name, each in self.datasets.items():
            lines.append(
                f"{name}: {counted(each.frames, 'pair')}, {each.distinct} distinct, "
                f"{counted(each.empty_masks, 'empty mask')}, {counted(each.groups, 'group')}"
            )
            for title, counts in (("Masks", each.encodings), ("Polyps", each.polyp_sizes), ("Splits", each.splits)):
                if any(counts.values()):
                    lines.append(f"  {title}: {'; '.join(f'{count} {kind}' for kind, count in counts.items())}")
        for title, sets in (("Exact duplicates", self.exact_duplicates), ("Near duplicates", self.near_duplicates)):
            if sets:
                examples = name_some((f"({name_some(members, 3)})" for members in sets), 2)
                lines.append(f"{title}: {sum(map(len, sets))} frames in {counted(len(sets), 'set')}: {examples}")
        exact = Counter((each.dataset, each.match_dataset) for each in self.against if each.exact)
        for (ours, theirs), count in Counter((each.dataset, each.match_dataset) for each in self.against).items():
            lines.append(
                f"{count} of {self.datasets[ours].frames} frames of {ours} are also in {theirs}: "
                f"{exact[ours, theirs]} exact and {count - exact[ours, theirs]} near duplicates."
            )
        return lines + [f"Warning: {warning}" for warning in self.warnings]

    def __repr__(self) -> str:
        verdict = [f"Problem: {problem}" for problem in self.problems] or ["No problems found."]
        return "\n".join(self.description() + verdict)


def _count(inspected: Sequence[InspectedFrame]) -> DatasetCounts:
    sizes = Counter(size for each in inspected for size in each.polyps)
    return DatasetCounts(
        frames=len(inspected),
        distinct=len({each.image_digest for each in inspected}),
        empty_masks=sum(not each.polyps for each in inspected),
        groups=len({each.sample.group for each in inspected} - {None}),
        splits=dict(Counter(str(each.sample.split) for each in inspected if each.sample.split)),
        encodings=dict(Counter(each.encoding for each in inspected)),
        polyp_sizes={size: sizes[size] for size in SIZE_CLASSES},
    )


def assess(
    inspected: Sequence[InspectedFrame], problems: Sequence[str], against: Sequence[InspectedFrame] = ()
) -> Check:
    """The whole report. Leaks are among the `problems` passed in."""
    by_dataset = defaultdict(list)
    for each in inspected:
        by_dataset[each.sample.dataset].append(each)
    frames = [*inspected, *against]
    first: dict[bytes, int] = {}
    exact = [(first.setdefault(each.image_digest, index), index) for index, each in enumerate(frames)]
    near = list(near_duplicates([each.fingerprint for each in frames]))

    own = len(inspected)
    copies = [group for group in clusters(own, (link for link in exact if link[1] < own)) if len(group) > 1]
    similar = clusters(own, (link for link in chain(exact, near) if link[1] < own))

    def keys(group: list[int]) -> list[str]:
        return [inspected[index].sample.key for index in group]

    return Check(
        datasets={name: _count(members) for name, members in by_dataset.items()},
        problems=[*problems, *_label_problems(by_dataset)],
        warnings=_warnings(by_dataset),
        exact_duplicates=[keys(group) for group in copies],
        near_duplicates=[keys(group) for group in similar if len({inspected[i].image_digest for i in group}) > 1],
        against=_overlap(frames, own, near),
    )


def _overlap(frames: list[InspectedFrame], own: int, near: list[tuple[int, int]]) -> list[Overlap]:
    """For each of the first `own` frames that also lies among the rest, its closest match there."""
    theirs = {each.image_digest: each for each in frames[own:]}
    matches = defaultdict(list)
    for earlier, later in near:
        if earlier < own <= later:
            matches[frames[earlier].image_digest].append(frames[later])
    rows = []
    for frame in frames[:own]:
        same = theirs.get(frame.image_digest)
        match = same or max(matches[frame.image_digest], key=lambda m: m.fingerprint @ frame.fingerprint, default=None)
        if match:
            ours, other = frame.sample, match.sample
            rows.append(Overlap(ours.dataset, ours.name, other.dataset, other.name, exact=same is not None))
    return rows


def _label_problems(by_dataset: dict[str, list[InspectedFrame]]) -> list[str]:
    problems = []
    for name, members in by_dataset.items():
        if inverted := [each.sample for each in members if each.inverted]:
            problems.append(inverted_masks(inverted))
        plain = [each.sample.mask for each in members if each.encoding.endswith("mid-range")]
        if plain and any(each.encoding.endswith(WITH_IGNORED) for each in members):
            problems.append(
                f"In {name}, the top value lies beside label numbers in some masks, and alone in {name_some(plain)}. "
                "Say which values are polyp, as in --classes 1."
            )
    return problems


def _warnings(by_dataset: dict[str, list[InspectedFrame]]) -> list[str]:
    """Frames that were not declared polyp-free, and still have no polyp at all, point to a wrong export."""
    return [
        f"Every mask of {name} is empty."
        for name, members in by_dataset.items()
        if any(each.sample.mask for each in members) and not any(each.polyps for each in members)
    ]
