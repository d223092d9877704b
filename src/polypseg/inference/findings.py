"""From tracked frames to a short list of findings."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from polypseg.files import write_whole
from polypseg.inference.drawing import draw_polyps, shrink
from polypseg.inference.frames import FrameResult
from polypseg.inference.result import Polyp
from polypseg.inference.tracking import CONFIRMING_FRAMES, may_continue
from polypseg.media.images import encode_jpeg

_THUMBNAIL = 400


@dataclass
class _Open:
    """A track that may still grow, with its best view so far."""

    first: tuple[int, float]
    last: tuple[int, float]
    best: FrameResult
    polyp: Polyp
    frames: int = 0
    missed: int = 0


class Findings:
    """Collects a video's findings and blank stretches. Thumbnails go to `folder`, so memory stays flat."""

    def __init__(self, folder: Path) -> None:
        self.blank: list[list[float]] = []
        self._folder, self._was_blank = folder, False
        self._open: dict[int | None, _Open] = {}
        self._closed: list[dict[str, Any]] = []

    def add(self, result: FrameResult) -> None:
        if result.blank:
            if not self._was_blank:
                self.blank.append([result.time, result.time])
            self.blank[-1][1] = result.time
        self._was_blank = result.blank

        now = result.frame, result.time
        for track in self._open.values():
            track.missed += 1
        for polyp in result.polyps:
            track = self._open.setdefault(polyp.track, _Open(now, now, result, polyp, missed=1))
            track.frames += track.missed > 0  # a polyp outlined in parts counts once
            track.last, track.missed = now, 0
            if polyp.score > track.polyp.score:
                track.best, track.polyp = result, polyp
        for key, track in list(self._open.items()):
            if not may_continue(track.frames, track.missed, result.time - track.last[1]):
                self._close(self._open.pop(key))

    def finish(self) -> list[dict[str, Any]]:
        """Every finding, in order of appearance."""
        while self._open:
            self._close(self._open.popitem()[1])
        return sorted(self._closed, key=lambda finding: finding["track"])

    def _close(self, track: _Open) -> None:
        if track.frames < CONFIRMING_FRAMES:
            return
        best, thumbnail = track.best, f"thumbnails/{track.polyp.track}.jpg"
        picture = draw_polyps(best.image.copy(), [track.polyp])[best.view.slices]
        write_whole(self._folder / thumbnail, encode_jpeg(shrink(picture, _THUMBNAIL), 82))
        self._closed.append(
            {
                "track": track.polyp.track,
                "first_frame": track.first[0],
                "last_frame": track.last[0],
                "first_time": track.first[1],
                "last_time": track.last[1],
                "frames": track.frames,
                "best_frame": best.frame,
                "best_time": best.time,
                "peak_score": round(track.polyp.score, 4),
                "box": list(track.polyp.box),
                "thumbnail": thumbnail,
            }
        )
