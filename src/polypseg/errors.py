"""The errors that polypseg explains to its user, rather than showing a traceback."""

import shlex
import sys
from collections.abc import Iterable
from importlib.util import find_spec

_EXTRAS = {
    "train": ("torch", "timm", "lightning", "onnx", "pydantic", "segmentation_models_pytorch", "tensorboard"),
    "cluster": ("ray",),
    "dicom": ("highdicom",),
    "web": ("fastapi", "uvicorn", "python_multipart"),
}


class PolypsegError(Exception):
    """Some input or step failed. The command line exits with status 1."""


class UsageError(PolypsegError):
    """The call itself is wrong. The command line exits with status 2."""


class OwnCodeError(UsageError):
    """A file can only be used by importing code that it names, and the user has not named that code."""


class NotAStillError(PolypsegError):
    """A recording was given where one image is expected."""


def name_some(items: Iterable[object], limit: int = 5) -> str:
    """List the first few items for a message, and count the rest."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest


def has_extra(extra: str) -> bool:
    return all(find_spec(module) for module in _EXTRAS[extra])


def require_extra(extra: str) -> None:
    if not has_extra(extra):
        # This Python's pip keeps the installed polypseg, whether that came from a clone, a wheel or a git URL.
        command = f'{shlex.quote(sys.executable)} -m pip install "polypseg[{extra}]"'
        raise UsageError(f"This needs the {extra} extra. Run: {command}")
