"""Writing files whole or not at all, and listing them in a stable order."""

import hashlib
import os
import re
import shutil
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from polypseg.errors import PolypsegError, UsageError

_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\.|$)", re.I)


@contextmanager
def replacing(path: Path, *, durable: bool = False) -> Iterator[Path]:
    """Yield a temporary name that becomes `path` on success. `durable` also survives a power cut."""
    path = path.resolve() if path.is_symlink() else path
    # Of bounded length, since the real name may already be at the file system's limit.
    partial = path.with_name(f".partial-{zlib.crc32(os.fsencode(path.name)):x}-{path.name[-40:]}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        if durable:
            with partial.open("r+b") as file:
                os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise PolypsegError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        if os.path.lexists(partial):
            partial.unlink()


def write_whole(path: Path, content: bytes | str, *, durable: bool = False) -> None:
    """Write `content` so that a reader sees the old file or the new one, never a part."""
    data = content.encode(errors="surrogateescape") if isinstance(content, str) else content
    if path.is_char_device() or path.is_fifo():  # such as /dev/stdout, which must not be replaced
        path.write_bytes(data)
        return
    with replacing(path, durable=durable) as partial:
        partial.write_bytes(data)


def natural_key(name: object) -> list[str | int]:
    """Sort key that puts `2.jpg` before `10.jpg`."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", str(name)))]


def visible_entries(folder: Path) -> list[Path]:
    """A folder's entries in natural order, without the files that operating systems leave behind."""
    names = (entry.name for entry in folder.iterdir())
    kept = (name for name in names if not name.startswith(".") and name not in {"__MACOSX", "@eaDir"})
    return [folder / name for name in sorted(kept, key=lambda name: (natural_key(name), name))]


def walk(
    folder: Path,
    wanted: Callable[[Path], object],
    skip: Callable[[Path], bool] = lambda _: False,
    _parents: frozenset[Path] = frozenset(),
) -> Iterator[Path]:
    """Every visible file below `folder` that is `wanted`, leaving out the folders that `skip` names."""
    real = folder.resolve()
    if real in _parents:  # a link back to an ancestor
        return
    for entry in visible_entries(folder):
        if entry.is_dir():
            if not skip(entry):
                yield from walk(entry, wanted, skip, _parents | {real})
        elif wanted(entry):
            yield entry


def absolute(path: Path) -> Path:
    """`path` from the root, with links left as they are named."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None


def require_output_file(path: Path | None, inputs: Iterable[Path]) -> None:
    """Refuse, before the work is done, a path that cannot be written or that would replace an input."""
    if path and path.is_dir():
        raise UsageError(f"{path} is a folder; give a file name.")
    if path and path.exists() and any(each.exists() and path.samefile(each) for each in inputs):
        raise UsageError(f"{path} is one of the inputs; give another name.")


def legal_name(name: str) -> str:
    """A relative path, with / between its parts, that Windows and macOS accept too."""
    parts = (re.sub(r'[<>:"\\|?*\x00-\x1f]|[. ]$', "_", part) for part in name.split("/"))
    return "/".join(f"_{part}" if _WINDOWS_DEVICE.match(part) else part for part in parts)


def remove(path: Path) -> None:
    """Delete a file or a whole folder, if it is there."""
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
