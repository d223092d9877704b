"""Giving each polyp one id while it is in view, from past frames only."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

from polypseg.inference.polyp import Polyp
from polypseg.media.framing import Box

# A track becomes a finding after this many frames, with at most one missed between any two.
CONFIRMING_FRAMES = 3
# A finding outlives a dropout of this long.
_DROPOUT_SECONDS = 1.0
_MOST_GROWTH = 4.0


def may_continue(frames: int, missed: int, gap: float) -> bool:
    """Whether a track seen in `frames` frames is still open, `missed` frames and `gap` seconds after the last."""
    return missed <= 1 or (frames >= CONFIRMING_FRAMES and gap <= _DROPOUT_SECONDS)


@dataclass(eq=False)
class Track:
    id: int
    box: Box
    time: float
    frames: int = 1
    missed: int = 0
    # Pixels per second.
    velocity: tuple[float, float] = (0.0, 0.0)

    def cost(self, box: Box, time: float, diagonal: float) -> float:
        """How poorly `box` continues this track; above 1 it does not."""
        (x, y), (new_x, new_y), gap = _centre(self.box), _centre(box), time - self.time
        ahead = min(gap, 0.2)  # a scope does not keep its course for long
        moved = math.hypot(new_x - x - self.velocity[0] * ahead, new_y - y - self.velocity[1] * ahead)
        sizes = math.hypot(self.box.width, self.box.height), math.hypot(box.width, box.height)
        reach = max(sizes) / 2 + diagonal * min(0.04 + 0.5 * gap, 0.2)
        distance = min(moved, math.hypot(new_x - x, new_y - y))
        return distance / reach + 0.4 * abs(math.log(sizes[0] / sizes[1], _MOST_GROWTH))

    def move(self, box: Box, time: float) -> None:
        (x, y), (new_x, new_y), gap = _centre(self.box), _centre(box), max(time - self.time, 1e-3)
        self.velocity = (new_x - x) / gap, (new_y - y) / gap
        self.box, self.time, self.frames, self.missed = box, time, self.frames + 1, 0


class Tracker:
    def __init__(self) -> None:
        self._tracks: list[Track] = []
        self._count = 0

    def update(self, polyps: Sequence[Polyp], time: float, diagonal: float) -> list[Polyp]:
        """`polyps` with their `track` set. `diagonal` is that of the scope's view, in pixels."""
        self._tracks = [track for track in self._tracks if may_continue(track.frames, track.missed, time - track.time)]
        # Findings choose first, and those just seen before the others, so that no stray or stale track takes a polyp.
        candidates = sorted(
            ((track.frames < CONFIRMING_FRAMES, track.missed > 1), cost, place, index)
            for place, track in enumerate(self._tracks)
            for index, polyp in enumerate(polyps)
            if (cost := track.cost(polyp.box, time, diagonal)) <= 1
        )
        owners: dict[int, Track] = {}
        for _, _, place, index in candidates:
            if index not in owners and self._tracks[place] not in owners.values():
                owners[index] = self._tracks[place]

        matched = list(owners.values())
        pieces = {
            index: track
            for index, polyp in enumerate(polyps)
            for track in matched
            if index not in owners and _holds(track.box, polyp.box)  # one polyp, outlined in parts
        }
        for track in self._tracks:
            track.missed += 1
        for index, track in owners.items():
            boxes = [polyps[index].box, *(polyps[i].box for i, whole in pieces.items() if whole is track)]
            track.move(reduce(Box.joined, boxes), time)
        owners |= pieces
        for index, polyp in enumerate(polyps):
            if index not in owners:
                self._count += 1
                owners[index] = Track(self._count, polyp.box, time)
                self._tracks.append(owners[index])
        return [replace(polyp, track=owners[index].id) for index, polyp in enumerate(polyps)]


def _centre(box: Box) -> tuple[float, float]:
    return (box.x0 + box.x1) / 2, (box.y0 + box.y1) / 2


def _holds(outer: Box, inner: Box) -> bool:
    x, y = _centre(inner)
    return outer.x0 <= x <= outer.x1 and outer.y0 <= y <= outer.y1
