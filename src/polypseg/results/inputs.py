"""From SOURCE arguments to files, and whether each is still the one that was processed."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from polypseg.errors import UsageError
from polypseg.files import absolute, file_digest, walk
from polypseg.media.kinds import is_dicom_file, is_media, is_picture, is_video_file
from polypseg.results.folder import is_output
from polypseg.results.names import folded

_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "dicomdir"}


@dataclass(frozen=True)
class Input:
    """A file, and its place below the folder that the outputs mirror."""

    path: Path
    relative: Path


@dataclass(frozen=True)
class Inputs:
    """`passed_over` are the files in the given folders that are of no kind that can be read."""

    images: list[Input]
    recordings: list[Input]
    passed_over: list[Path]


def find_inputs(sources: Sequence[Path], out: Path) -> Inputs:
    """Each file that `sources` name or hold, once. Earlier outputs inside a folder are left out."""
    roots: dict[Path, Path] = {}
    found = Inputs([], [], [])
    for source in sources:
        path = absolute(source)
        if not path.exists():
            raise UsageError(f"{source} does not exist.")
        if any(is_output(part) for part in (path, *path.parents) if part.parent == absolute(out)):
            raise UsageError(f"{path} is one of the results in {out}. Choose another --out.")
        if not path.is_dir():
            roots.setdefault(path, path.parent)
            continue
        for file in walk(path, lambda file: not is_output(file), is_output):
            if is_media(file):
                roots.setdefault(file, path)
            elif file.name.lower() not in _SYSTEM_FILES:
                found.passed_over.append(file)

    # If two sources offer the same name, mirror from their common parent, where the names differ.
    stems = {(folded(file.relative_to(root).with_suffix("").as_posix()), root) for file, root in roots.items()}
    if len(stems) > len({stem for stem, _ in stems}) and len({root.drive for root in roots.values()}) == 1:
        roots = dict.fromkeys(roots, Path(os.path.commonpath(list(set(roots.values())))))
    for file, root in roots.items():
        (found.recordings if is_recording(file) else found.images).append(Input(file, file.relative_to(root)))
    return found


def is_recording(path: Path) -> bool:
    """Whether a file holds moving pictures."""
    if is_picture(path) or not is_dicom_file(path):
        return is_video_file(path)
    from polypseg.media.dicom import is_moving  # slow to import, and most runs see no DICOM

    return is_moving(path)


def stamp_of(path: Path) -> str:
    """Changes whenever the file's bytes do, and costs no reading. Take it before reading the file."""
    status = path.stat()
    return f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"


def stamp_if_unchanged(path: Path, stamp: str | None, sha256: str | None) -> str | None:
    """The file's present stamp if it has the bytes that it had with that `stamp` and digest; else None."""
    try:
        now = stamp_of(path)
        return now if now == stamp or file_digest(path) == sha256 else None
    except OSError:
        return None
