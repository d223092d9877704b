"""A recording's `frames.jsonl`: a row per frame, and reading an earlier run's rows in place of the networks."""

import json
from pathlib import Path

from polypseg.inference.polyp import Polyp
from polypseg.media.framing import Box
from polypseg.results.rows import Row, regions_of, to_row
from polypseg.tracking.frames import FrameResult, PassedFrame


def frame_row(result: FrameResult | PassedFrame) -> Row:
    if isinstance(result, PassedFrame):
        fields = {"frame": result.frame, "time": round(result.time, 6), "blank": result.unclear == "blank"}
        return fields | {"unclear": result.unclear, "polyps": [], "looked": False}
    return to_row(result) | ({"opinions": result.opinions} if result.opinions else {})


class StoredFrames:
    """The rows of a file, by frame. Only their places stay in memory. Threads may share it."""

    def __init__(self, path: Path) -> None:
        self.opinions: dict[tuple[int, Box], float] = {}
        self._places: dict[int, int] = {}
        self._path = path
        if not path.exists():
            return
        with path.open("rb") as file:
            place = 0
            for line in file:
                if line.endswith(b"\n") and (row := json.loads(line)).get("looked", True):  # a kill may cut the last
                    self._places[row["frame"]] = place
                    self.opinions |= {(frame, Box(*box)): score for frame, box, score in row.get("opinions", ())}
                place += len(line)

    def row(self, frame: int) -> Row | None:
        """None for a frame that was not looked at."""
        if frame not in self._places:
            return None
        with self._path.open("rb") as file:
            file.seek(self._places[frame])
            return json.loads(file.readline())

    def regions(self, frame: int) -> list[Polyp] | None:
        """As the network gave them."""
        row = self.row(frame)
        if row is None:
            return None
        return sorted((each for each in regions_of(row) if not each.carried), key=lambda each: (-each.score, each.box))
