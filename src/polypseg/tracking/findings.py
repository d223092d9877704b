"""From numbered outlines to a short list of findings."""

from dataclasses import dataclass

from polypseg.inference.polyp import Polyp
from polypseg.tracking.frames import FrameResult
from polypseg.tracking.numbering import REJOIN_SECONDS


@dataclass
class Finding:
    """One polyp from its first outline to its last. `polyp` is its clearest region, in the frame `best`.

    `found_time` is when the evidence was enough, and so when a live picture would first have outlined it.
    """

    number: int
    first_frame: int
    first_time: float
    last_frame: int
    last_time: float
    best: FrameResult
    polyp: Polyp
    clearness: float = -1.0
    peak_score: float = 0.0
    found_time: float | None = None
    frames: int = 1


class Findings:
    """Hands each finding over once it can no longer come back, so that memory stays flat."""

    def __init__(self) -> None:
        self.open: dict[int, Finding] = {}

    def add(self, result: FrameResult) -> list[Finding]:
        """The findings that have ended by this frame."""
        now = result.frame, result.time
        for polyp, clearness in zip(result.polyps, result.clearness, strict=True):
            number = polyp.track or 0
            finding = self.open.setdefault(number, Finding(number, *now, *now, result, polyp))
            finding.frames += finding.last_frame < result.frame  # a polyp outlined in parts counts once
            finding.last_frame, finding.last_time = now
            finding.peak_score = max(finding.peak_score, polyp.score)
            if clearness > finding.clearness and not polyp.carried:
                finding.best, finding.polyp, finding.clearness = result, polyp, clearness
            if number in result.confirmed and finding.found_time is None:
                finding.found_time = result.time
        ended = [number for number, each in self.open.items() if result.time - each.last_time >= REJOIN_SECONDS]
        return [self.open.pop(number) for number in ended]

    def finish(self) -> list[Finding]:
        """The findings that were still open at the end."""
        return [self.open.pop(number) for number in list(self.open)]
