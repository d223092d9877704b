"""What `polypseg check` reports about inspected frames."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import Any

from polypseg.datasets.duplicates import clusters, near_duplicates
from polypseg.datasets.inspection import InspectedFrame, inverted_masks
from polypseg.datasets.polyp_sizes import SIZE_CLASSES
from polypseg.errors import name_some
from polypseg.media.masks import WITH_IGNORED

CHECK_VERSION = 1


def describe(inspected: Sequence[InspectedFrame]) -> dict[str, Any]:
    """Counts for one dataset."""
    sizes = Counter(size for each in inspected for size in each.polyps)
    return {
        "frames": len(inspected),
        "distinct": len({each.image_digest for each in inspected}),
        "empty_masks": sum(not each.polyps for each in inspected),
        "groups": len({each.sample.group for each in inspected} - {None}),
        "splits": dict(Counter(each.sample.split for each in inspected if each.sample.split)),
        "encodings": dict(Counter(each.encoding for each in inspected)),
        "polyp_sizes": {size: sizes[size] for size in SIZE_CLASSES},
    }


def check(
    inspected: Sequence[InspectedFrame], problems: Sequence[str], against: Sequence[InspectedFrame] = ()
) -> dict[str, Any]:
    """The whole report. `problems` stop training, and `warnings` do not. Leaks are among the `problems` passed in."""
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

    return {
        "format": CHECK_VERSION,
        "datasets": {name: describe(members) for name, members in by_dataset.items()},
        "problems": [*problems, *_label_problems(by_dataset)],
        "warnings": _warnings(by_dataset),
        "exact_duplicates": [keys(group) for group in copies],
        "near_duplicates": [keys(group) for group in similar if len({inspected[i].image_digest for i in group}) > 1],
        "against": _overlap(frames, own, near),
    }


def _overlap(frames: list[InspectedFrame], own: int, near: list[tuple[int, int]]) -> list[dict[str, Any]]:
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
            rows.append(
                {
                    "dataset": ours.dataset,
                    "frame": ours.name,
                    "match_dataset": other.dataset,
                    "match": other.name,
                    "exact": same is not None,
                }
            )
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
