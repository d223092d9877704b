"""Outline polyps in colonoscopy images and video."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from polypseg.errors import PolypsegError

if TYPE_CHECKING:
    from polypseg.inference.polyp import Polyp
    from polypseg.inference.result import Result
    from polypseg.inference.segmenter import Segmenter

__all__ = ["Polyp", "PolypsegError", "Result", "Segmenter"]

_HOMES = {"Polyp": "polyp", "Result": "result", "Segmenter": "segmenter"}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that a command pays only for what it needs.
    if name not in _HOMES:
        raise AttributeError(f"module 'polypseg' has no attribute {name!r}")
    return getattr(import_module(f"polypseg.inference.{_HOMES[name]}"), name)
