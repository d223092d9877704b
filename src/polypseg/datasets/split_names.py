"""Reading train, validation and test out of the names that people and tools give to folders, files and cells."""

import re
from typing import Literal

Split = Literal["train", "validation", "test"]

# From the least held out to the most.
SPLITS: tuple[Split, ...] = ("train", "validation", "test")
_NAME = re.compile(
    r"(?:(train(?:ing)?)|(val(?:id(?:ation)?)?)|(test(?:ing)?))[ _-]?(?:data)?[ _-]?(?:set)?(?:\d{4})?", re.I
)


def split_called(name: str) -> Split | None:
    """The split that the whole of `name` stands for, as "Val", "test_set" and "train2017" do."""
    match = _NAME.fullmatch(name.strip())
    return SPLITS[match.lastindex - 1] if match and match.lastindex else None


def split_mentioned(name: str) -> Split | None:
    """The one split among the words of `name`, as in "instances_val2017"."""
    found = {split_called(word) for word in re.split(r"[\W_]+", name)} - {None}
    return found.pop() if len(found) == 1 else None
