"""The names that outputs take, and those by which tables call their sources."""

import os
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, count
from pathlib import Path

from polypseg.files import legal_name


class UniqueNames:
    """Hands out output names that are legal everywhere, and differ even on a file system that ignores case."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(map(folded, taken))

    def claim(self, relative: Path, usable: Callable[[str], bool] = lambda _: True) -> str:
        """The stem if it is free, else the whole file name, else that with a number."""
        whole = legal_name(relative.as_posix())
        choices = chain([first_choice(relative), whole], (f"{whole}-{n}" for n in count(2)))
        name = next(name for name in choices if folded(name) not in self._taken and usable(name))
        self._taken.add(folded(name))
        return name


def first_choice(relative: Path) -> str:
    return legal_name(relative.with_suffix("").as_posix())


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def source_names(outputs: Sequence[tuple[str, str]]) -> list[str]:
    """For (output name, source path) pairs: each path as far up as the outputs mirror it, or as tells them apart."""
    paths = [Path(source) for _, source in outputs]
    names = ["/".join(path.parts[-len(Path(name).parts) :]) for (name, _), path in zip(outputs, paths, strict=True)]
    if len(set(names)) == len(set(paths)):
        return names
    shared = len(os.path.commonprefix([path.parent.parts for path in paths]))  # noqa: RUF071 (whole parts, not letters)
    return [Path(*path.parts[shared:]).as_posix() for path in paths]
