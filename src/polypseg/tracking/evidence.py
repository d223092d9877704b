"""Adding up what speaks for a track, so that a faint, steady polyp counts and a bright flash does not."""

import math
from collections import deque
from statistics import fmean

# Evidence is in log-odds above the minimum score, times seconds. No frame can give or cost more than these.
_MOST_GAIN, _MOST_LOSS = 1.5, 1.5
_ENOUGH = 0.22
_FEWEST_SIGHTINGS = 3
_LONGEST_STEP, _MEMORY_SECONDS = 0.1, 3.0
_OPINIONS = 3


def log_odds(score: float) -> float:
    score = min(max(score, 1e-4), 1 - 1e-4)
    return math.log(score / (1 - score))


class Evidence:
    def __init__(self) -> None:
        self.opinions: list[float] = []
        # (time, the seconds that the frame stands for, its log-odds or None for a miss)
        self._frames: deque[tuple[float, float, float | None]] = deque()

    def add(self, time: float, seconds: float, score: float | None) -> None:
        self._frames.append((time, min(seconds, _LONGEST_STEP), None if score is None else log_odds(score)))
        while self._frames[0][0] < time - _MEMORY_SECONDS:
            self._frames.popleft()

    def is_enough(self, min_score: float, share: float = 1.0) -> bool:
        """Whether the watching model alone gives this `share` of what a finding needs."""
        return self._total(min_score, None) >= share * _ENOUGH

    def is_enough_with_opinions(self, min_score: float) -> bool:
        """The two models' log-odds are averaged."""
        return bool(self.opinions) and self._total(min_score, self._second()) >= _ENOUGH

    def weighed(self, score: float) -> float:
        """What a sighting's score comes to, with the opinions so far."""
        return 1 / (1 + math.exp(-(log_odds(score) + self._second()) / 2)) if self.opinions else score

    def _second(self) -> float:
        return fmean(log_odds(score) for score in self.opinions[-_OPINIONS:])

    def _total(self, min_score: float, second: float | None) -> float:
        cut, total, sightings = log_odds(min_score), 0.0, 0
        for _, seconds, odds in self._frames:
            if odds is not None and second is not None:
                odds = (odds + second) / 2
            gain = -_MOST_LOSS if odds is None else min(max(odds - cut, -_MOST_LOSS), _MOST_GAIN)
            total = max(0.0, total + seconds * gain)
            sightings = sightings + (gain > 0) if total else 0
        return total if sightings >= _FEWEST_SIGHTINGS else 0.0
