"""Importing what the user names as `package.module:name`. Never call this with a name that a model or a run stored."""

import re
import sys
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from typing import Any

from polypseg.errors import UsageError

_NAME = re.compile(r"[^\W\d][\w.]+:[^\W\d][\w.]*")


def names_code(text: object) -> bool:
    return isinstance(text, str) and bool(_NAME.fullmatch(text))


def import_named(text: str) -> Any:
    """The module is installed, or lies in the current folder."""
    module, _, name = text.partition(":")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # last, so that nothing here stands in for a library
    try:
        imported = import_module(module)
    except ImportError as error:
        raise UsageError(
            f"Cannot import {module} ({error}). Install it, or run from the folder that holds it."
        ) from None
    try:
        return attrgetter(name)(imported)
    except AttributeError:
        raise UsageError(f"{module} has no {name}.") from None
