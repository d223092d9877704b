"""Asking a better, slower model about a few good frames of each candidate."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

from polypseg.inference.polyp import Polyp
from polypseg.inference.result import Result
from polypseg.media.framing import Box
from polypseg.tracking.looks import Look
from polypseg.tracking.tracker import Track

# Scores one region of another model's result.
Judge = Callable[[Result, Polyp], float]

# The wait between opinions doubles, so that a track costs little however long it lasts.
_FIRST_WAIT, _LONGEST_WAIT = 0.3, 4.8
# A score this near to 0 or 1 seldom changes at the next look, so that waits longer.
_SURE, _WAIT_WHEN_SURE = 0.003, 1.2


class Opinion(NamedTuple):
    frame: int
    box: Box
    score: float


@dataclass
class _Case:
    """`best` is the clearest sighting since the last opinion, with its merit."""

    best: tuple[float, Look, Polyp] | None = None
    due: float = 0.0
    wait: float = _FIRST_WAIT
    answer: Future[Opinion] | None = None


class SecondOpinions:
    """`earlier` has stored scores by frame and box. If `live`, nobody waits for an answer: it counts when it comes."""

    def __init__(self, judge: Judge, earlier: Mapping[tuple[int, Box], float], live: bool) -> None:
        self._judge, self._earlier, self._live = judge, earlier, live
        self._cases: dict[Track, _Case] = {}
        self._thread = ThreadPoolExecutor(1)

    def update(self, look: Look, tracks: Sequence[Track]) -> list[Opinion]:
        """Adds to the tracks' evidence, and returns the opinions that came in."""
        self._cases = {track: self._cases.get(track) or _Case() for track in tracks}
        opinions = []
        for track, case in self._cases.items():
            if track.time == look.time and (not case.best or track.clearness > case.best[0]):
                case.best = track.clearness, look, track.polyp
            busy = self._live and any(each.answer for each in self._cases.values())
            if track.candidate and case.best and look.time >= case.due and not busy:
                case.answer = self._thread.submit(self._ask, *case.best[1:])
                case.best, case.due, case.wait = None, look.time + case.wait, min(2 * case.wait, _LONGEST_WAIT)
            if case.answer and (case.answer.done() or not self._live):
                opinions.append(case.answer.result())
                track.evidence.opinions.append(opinions[-1].score)
                case.answer = None
                if not _SURE < opinions[-1].score < 1 - _SURE:
                    case.due = max(case.due, look.time + _WAIT_WHEN_SURE)
        return opinions

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _ask(self, look: Look, polyp: Polyp) -> Opinion:
        score = self._earlier.get((look.frame, polyp.box))
        return Opinion(look.frame, polyp.box, self._judge(look.result, polyp) if score is None else score)
