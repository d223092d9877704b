"""One polyp, one number: findings count from 1, and a polyp that comes back into view gets its number again."""

import math
from collections.abc import Sequence

from polypseg.tracking.tracker import Track

REJOIN_SECONDS = 6.0
# One in a thousand pairs of different validation polyps look this alike.
_ALIKE = 0.4
_TURNS = range(0, 360, 10)


class Numbering:
    """`known` has the tracks of the findings that were seen lately."""

    def __init__(self) -> None:
        self.known: list[Track] = []
        self._count = 0

    def forget_old(self, now: float) -> None:
        self.known = [track for track in self.known if now - track.time < REJOIN_SECONDS]

    def admit(self, track: Track, followed: Sequence[Track]) -> int:
        """Give a track its number, and return that. `followed` are the tracks that may still go on."""
        same = max(self.known, key=lambda other: _sameness(track, other), default=None)
        if same and _sameness(track, same) > 0:
            track.number = same.number
            if same not in followed:
                self.known.remove(same)
        else:
            self._count += 1
            track.number = self._count
        self.known.append(track)
        return track.number or 0


def _sameness(track: Track, other: Track) -> float:
    """Above 0 if both show one polyp."""
    expected, view = other.expected, track.thumbnail.view
    if other.time >= track.first_time:  # they were in view together, so only pieces of one outline are one
        return expected.overlap(track.box) / min(expected.area, track.box.area) - 0.6
    if other.travel < view.diagonal:
        return 1 - other.cost(track.box, view)
    then = other.portrait.markings()
    alike = max(float(then @ track.portrait.markings(degrees)) for degrees in _TURNS) - _ALIKE
    return max(alike, 1 - other.cost(track.box, view)) if math.isfinite(other.travel) else alike
