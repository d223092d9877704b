"""A table that says which sequence or patient each frame belongs to."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from polypseg.datasets.samples import Sample, plain
from polypseg.datasets.spreadsheets import read_rows
from polypseg.errors import UsageError, name_some
from polypseg.media.kinds import is_picture

GROUP_HEADINGS = ("group", "group_id", "patient", "patient_id", "sequence", "video")
_FRAME_HEADINGS = ("frame", "image", "name", "file", "file_name", "filename")


def with_groups(samples: Sequence[Sample], table: Path, extra_rows: bool = False) -> tuple[list[Sample], list[str]]:
    """The samples, grouped as `table` says, and a sentence for each row that cannot be followed.

    With `extra_rows`, the table may also list frames that are not among `samples`.
    """
    frames = _FrameIndex(samples)
    groups: dict[int, str] = {}
    problems, unmatched = [], []
    for line, row in read_rows(table, {"frame": _FRAME_HEADINGS, "group": GROUP_HEADINGS}, required=2):
        where, matches, group = f"{table}, line {line}", frames.called(row["frame"]), plain(row["group"])
        if not matches:
            unmatched.append(f"line {line} ({row['frame']})")
        elif len(matches) > 1:
            choices = name_some(samples[index].key for index in matches)
            problems.append(f"{where}: {row['frame']} could be any of {choices}. Add its folder.")
        elif not group:
            problems.append(f"{where}: {row['frame']} has no group. Fill it in, also where cells were merged.")
        elif groups.setdefault(matches[0], group) != group:
            problems.append(f"{where}: {row['frame']} is in the group {groups[matches[0]]} as well.")
    if not groups and not problems:
        raise UsageError(f"{table} names none of the frames.")
    if unmatched and not extra_rows:
        problems.append(
            f"{table} has rows that match no frame: {name_some(unmatched)}. Correct them or, if the table also "
            "lists other data, pass --allow-extra-rows."
        )

    # A frame that the table leaves out goes with the listed frames of its subfolder.
    inherited = {samples[index].group: group for index, group in groups.items() if samples[index].group}
    grouped = [
        replace(sample, group=groups.get(index) or inherited.get(sample.group, sample.group))
        for index, sample in enumerate(samples)
    ]
    return grouped, problems


def spelled_alike(samples: Sequence[Sample]) -> list[Sample]:
    """The samples with one name for each group, since "P-07", "p 7" and "P7" are one patient."""
    spellings: dict[tuple[str, ...], str] = {}

    def first_spelling(group: str) -> str:
        pieces = re.findall(r"\d+|[^\W\d_]+", group.removesuffix(".0")) or [group]
        return spellings.setdefault(tuple(piece.lstrip("0") for piece in pieces), group)

    return [replace(sample, group=first_spelling(sample.group)) if sample.group else sample for sample in samples]


class _FrameIndex:
    """Finds frames by a name as typed: in any letter case, with any extension or none, and with any folders."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        self._samples = samples
        self._endings: dict[tuple[str, ...], set[int]] = defaultdict(set)
        for index, sample in enumerate(samples):
            for path in (sample.image, Path(sample.key)):
                parts = tuple(map(plain, path.with_suffix("").parts))
                for start in range(len(parts)):
                    self._endings[parts[start:]].add(index)

    def called(self, name: str) -> list[int]:
        """Those whose paths agree with the longest ending of `name`."""
        path = PureWindowsPath(plain(name))  # takes either kind of slash
        parts = (path.with_suffix("") if is_picture(Path(path.name)) else path).parts
        endings = (parts[start:] for start in range(len(parts)))
        matches = sorted(next((self._endings[each] for each in endings if each in self._endings), ()))
        return [index for index in matches if plain(self._samples[index].image.name) == path.name] or matches
