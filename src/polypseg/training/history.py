"""What each validation of a run measured, and which of them the run keeps."""

from dataclasses import dataclass, field

# Dice counts a missed polyp as 0, so a miss weighs four times as much as a false alarm.
_FALSE_ALARM_COST = 0.25


@dataclass(frozen=True)
class HistoryRow:
    """One validation. A figure is None, or left out of its table, when no frame of its kind was held out.

    `dice` and `missed` are over the frames with a polyp, and `false_alarms` is the share of the others with any
    outline, all at the model's own minimum score. `false_alarms_by_source` is at the highest minimum that still
    hits the recipe's `validation.hit_rate`. Sizes are those of each frame's largest polyp.
    """

    step: int
    images: int
    seconds: float
    loss: float | None
    dice: float | None
    false_alarms: float | None
    missed: float | None = None
    dice_by_size: dict[str, float] = field(default_factory=dict)
    missed_by_size: dict[str, float] = field(default_factory=dict)
    dice_by_source: dict[str, float] = field(default_factory=dict)
    false_alarms_by_source: dict[str, float] = field(default_factory=dict)

    @property
    def merit(self) -> float:
        """What `keep = "best"` goes by."""
        return (self.dice or 0) - _FALSE_ALARM_COST * (self.false_alarms or 0)

    @property
    def headline(self) -> dict[str, float]:
        """The overall figures that were measured, by name."""
        figures = {"loss": self.loss, "dice": self.dice, "missed": self.missed, "false_alarms": self.false_alarms}
        return {name: value for name, value in figures.items() if value is not None}
