"""Outline polyps in colonoscopy images and video."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from polypseg.errors import PolypsegError

if TYPE_CHECKING:
    from polypseg.datasets.generated import synthetic_dataset
    from polypseg.inference.polyp import Polyp
    from polypseg.inference.result import Result
    from polypseg.inference.segmenter import Segmenter
    from polypseg.verbs.check import check
    from polypseg.verbs.compare import compare
    from polypseg.verbs.evaluate import evaluate
    from polypseg.verbs.evaluate_video import evaluate_video
    from polypseg.verbs.train import train

__version__ = "0.3.0"
__all__ = [
    "Polyp",
    "PolypsegError",
    "Result",
    "Segmenter",
    "check",
    "compare",
    "evaluate",
    "evaluate_video",
    "synthetic_dataset",
    "train",
]

_HOMES = {
    "Polyp": "inference.polyp",
    "Result": "inference.result",
    "Segmenter": "inference.segmenter",
    "check": "verbs.check",
    "compare": "verbs.compare",
    "evaluate": "verbs.evaluate",
    "evaluate_video": "verbs.evaluate_video",
    "synthetic_dataset": "datasets.generated",
    "train": "verbs.train",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that a command pays only for what it needs.
    if name not in _HOMES:
        raise AttributeError(f"module 'polypseg' has no attribute {name!r}")
    return getattr(import_module(f"polypseg.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
