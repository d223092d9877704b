"""What a run is asked to write, and what became of each input."""

from dataclasses import dataclass
from typing import Literal

Status = Literal["done", "skipped", "incomplete", "failed"]


@dataclass(frozen=True)
class Options:
    """`start` and `end` are seconds into each recording."""

    overlay: bool = True
    frame_masks: bool = False
    coco: bool = False
    dicom: bool = False
    start: float = 0.0
    end: float | None = None


@dataclass(frozen=True)
class Outcome:
    """A "skipped" input was done by an earlier run. `found` counts its polyps or findings."""

    source: str
    status: Status
    found: int = 0
    problem: str | None = None
