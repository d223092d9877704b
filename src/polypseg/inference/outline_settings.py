"""How a network's map becomes polyps: where it is cut, how each region is scored, and which are kept."""

import math
from dataclasses import dataclass, replace
from typing import Self

from polypseg.errors import UsageError
from polypseg.model_info import ModelInfo


@dataclass(frozen=True)
class OutlineSettings:
    """`calibration` is the offset and slope from a region's peak logit to its log-odds of being a polyp.

    Without one, a region's score is its mean probability. A region below the share `speck` of the view is dropped:
    it is smaller than one cell of the shipped networks' maps.
    """

    threshold: float = 0.5
    min_score: float = 0.0
    calibration: tuple[float, ...] | None = None
    speck: float = 0.0005

    def __post_init__(self) -> None:
        if not 0 < self.threshold < 1:
            raise UsageError(f"The threshold lies strictly between 0 and 1, not at {self.threshold}.")
        if not 0 <= self.min_score <= 1:
            raise UsageError(f"The minimum score lies from 0 to 1, not at {self.min_score}.")

    @classmethod
    def of(cls, info: ModelInfo) -> Self:
        return cls(info.threshold, info.min_score, info.calibration) if info.network else cls(speck=0)

    def changed(self, threshold: float | None, min_score: float | None) -> Self:
        """These settings, with those that are not None replaced."""
        return replace(
            self,
            threshold=self.threshold if threshold is None else threshold,
            min_score=self.min_score if min_score is None else min_score,
        )

    @property
    def cut(self) -> float:
        """The threshold as a logit."""
        return math.log(self.threshold / (1 - self.threshold))

    @property
    def adjustable(self) -> dict[str, float]:
        """What a user can change, as results record it."""
        return {"threshold": self.threshold, "min_score": self.min_score}
