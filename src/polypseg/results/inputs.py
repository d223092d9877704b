"""From SOURCE arguments to files, each with the name that its outputs take."""

import os
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path

from polypseg.errors import UsageError
from polypseg.files import absolute, legal_name, walk
from polypseg.media.kinds import is_dicom_file, is_media, is_picture, is_video_file


@dataclass(frozen=True)
class Input:
    """A file, and its place below the folder that the outputs mirror."""

    path: Path
    relative: Path


def is_recording(path: Path) -> bool:
    """Whether a file holds moving pictures."""
    if is_picture(path) or not is_dicom_file(path):
        return is_video_file(path)
    from polypseg.media.dicom import is_moving  # slow to import, and most runs see no DICOM

    return is_moving(path)


def find_inputs(sources: Sequence[Path], is_output: Callable[[Path], bool]) -> list[Input]:
    """Each file that `sources` name or hold, once. Earlier outputs inside a folder are left out."""
    roots: dict[Path, Path] = {}
    for source in sources:
        path = absolute(source)
        if not path.exists():
            raise UsageError(f"{source} does not exist.")
        for file in (
            walk(path, lambda file: is_media(file) and not is_output(file), is_output) if path.is_dir() else [path]
        ):
            roots.setdefault(file, path if path.is_dir() else path.parent)

    # If two sources offer the same name, mirror from their common parent, where the names differ.
    stems = {(_fold(file.relative_to(root).with_suffix("").as_posix()), root) for file, root in roots.items()}
    if len(stems) > len({stem for stem, _ in stems}):
        roots = dict.fromkeys(roots, Path(os.path.commonpath(list(set(roots.values())))))
    return [Input(file, file.relative_to(root)) for file, root in roots.items()]


class UniqueNames:
    """Hands out output names that are legal everywhere, and differ even on a file system that ignores case."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(map(_fold, taken))

    def claim(self, relative: Path, usable: Callable[[str], bool] = lambda _: True) -> str:
        """The stem if it is free, else the whole file name, else that with a number."""
        stem, whole = legal_name(relative.with_suffix("").as_posix()), legal_name(relative.as_posix())
        choices = chain([stem, whole], (f"{whole}-{n}" for n in count(2)))
        name = next(name for name in choices if _fold(name) not in self._taken and usable(name))
        self._taken.add(_fold(name))
        return name


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
