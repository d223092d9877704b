"""From tracked frames to a short list of findings."""

from dataclasses import dataclass

from polypseg.inference.polyp import Polyp
from polypseg.tracking.frames import FrameResult
from polypseg.tracking.tracker import CONFIRMING_FRAMES, may_continue


@dataclass
class Finding:
    """One track from its first frame to its last. `polyp` is its highest-scoring region, in the frame `best`."""

    first_frame: int
    first_time: float
    last_frame: int
    last_time: float
    best: FrameResult
    polyp: Polyp
    frames: int = 0
    # The frames since it was last seen.
    missed: int = 1


class Findings:
    """Follows a video's tracks, and hands each finding over as it ends, so that memory stays flat."""

    def __init__(self) -> None:
        self._open: dict[int | None, Finding] = {}

    def add(self, result: FrameResult) -> list[Finding]:
        """The findings that have ended by this frame."""
        for finding in self._open.values():
            finding.missed += 1
        now = result.frame, result.time
        for polyp in result.polyps:
            finding = self._open.setdefault(polyp.track, Finding(*now, *now, result, polyp))
            if finding.missed:  # a polyp outlined in parts counts once
                finding.frames += 1
            finding.last_frame, finding.last_time, finding.missed = *now, 0
            if polyp.score > finding.polyp.score:
                finding.best, finding.polyp = result, polyp
        return self._close(
            [
                track
                for track, finding in self._open.items()
                if not may_continue(finding.frames, finding.missed, result.time - finding.last_time)
            ]
        )

    @property
    def in_view(self) -> list[Finding]:
        """The findings that may still grow."""
        return [finding for finding in self._open.values() if finding.frames >= CONFIRMING_FRAMES]

    def finish(self) -> list[Finding]:
        """The findings that were still in view at the end."""
        return self._close(list(self._open))

    def _close(self, tracks: list[int | None]) -> list[Finding]:
        ended = [self._open.pop(track) for track in tracks]
        return [finding for finding in ended if finding.frames >= CONFIRMING_FRAMES]
