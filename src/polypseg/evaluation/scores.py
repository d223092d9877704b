"""What `evaluate` finds, and the JSON file that stores it."""

import json
from dataclasses import asdict, dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from polypseg.errors import PolypsegError, UsageError
from polypseg.evaluation.protocols import METRICS, PROTOCOLS
from polypseg.files import write_whole
from polypseg.inference.cost import Cost
from polypseg.tables import Cell, render

SCORES_VERSION = 1
# A dataset's figure, and the field of the rows that it is the mean of.
FIGURES = {**{name: name for name in METRICS}, "hit_rate": "hit", "false_alarm_rate": "false_alarm"}


@dataclass(frozen=True)
class DatasetScores:
    """docs/evaluation.md defines each figure. One with no frame to count is None.

    `seen` counts the frames that the model trained on, where that is known. If there are any, `unseen` has each
    figure without them.
    """

    images: int
    with_polyp: int
    polyp_free: int
    dice: float | None
    iou: float | None
    mae: float | None
    sensitivity: float | None
    precision: float | None
    specificity: float | None
    s_measure: float | None
    e_mean: float | None
    e_max: float | None
    weighted_f: float | None
    boundary_f: float | None
    hd95: float | None
    hit_rate: float | None
    false_alarm_rate: float | None
    intervals: dict[str, list[float]] = field(repr=False)
    recall_by_size: dict[str, dict[str, float | None]] = field(repr=False)
    data_sha256: str = field(repr=False)
    rows: list[dict[str, Any]] = field(repr=False)
    seen: int | None = None
    unseen: dict[str, float | None] | None = None


@dataclass(frozen=True, repr=False)
class Scores:
    """`errors` says why a dataset has no score. The fields after it are those of a model, not of saved maps."""

    protocol: str
    model: str
    datasets: dict[str, DatasetScores]
    errors: dict[str, str]
    model_sha256: str | None = None
    threshold: float | None = None
    min_score: float | None = None
    training_data: dict[str, int] | None = None
    operating_curve: list[dict[str, float | None]] | None = None
    reliability: list[dict[str, float]] | None = None
    cost: Cost | None = None

    def rows(self) -> list[dict[str, Any]]:
        """One plain row per dataset."""
        names = ("images", "with_polyp", "polyp_free", "seen", *FIGURES)
        return [
            {"dataset": dataset} | {name: getattr(each, name) for name in names}
            for dataset, each in self.datasets.items()
        ]

    def image_rows(self) -> list[dict[str, Any]]:
        """One plain row per image."""
        return [
            {"dataset": dataset} | {name: value for name, value in row.items() if not isinstance(value, list)}
            for dataset, each in self.datasets.items()
            for row in each.rows
        ]

    def table(self, style: str = "text") -> str:
        """The main figures as "text", "markdown", "csv", "html" or "latex"."""
        rows: list[list[Cell]] = [
            ["Dataset", "With polyp", "Dice", "95% interval", "IoU", "MAE", "Hit", "Polyp-free", "False alarms"]
        ]
        for name, each in self.datasets.items():
            span = "{:.3f} to {:.3f}".format(*each.intervals["dice"]) if each.dice is not None else None
            detection = each.hit_rate, each.polyp_free, each.false_alarm_rate
            rows.append([name, each.with_polyp, each.dice, span, each.iou, each.mae, *detection])
        dice = [each.dice for each in self.datasets.values() if each.dice is not None]
        if len(dice) > 1:
            rows.append([f"Mean of {len(dice)}", "", float(np.mean(dice)), *[""] * 6])
        notes = [f"{self.model}, {self.protocol} protocol.", *self.taint_notes(self.model)]
        return render(rows, style, notes + ([str(self.cost)] if self.cost else []))

    def taint_notes(self, model: str, figure: str | None = None) -> list[str]:
        """A sentence for each dataset that the model, called `model`, has trained on."""
        notes = []
        for name, each in self.datasets.items():
            if each.unseen is not None:
                shown = figure or ("dice" if each.with_polyp else "false_alarm_rate")
                rest = each.unseen[shown]
                without = "None is left to score." if rest is None else f"Without them, {shown} is {rest:.3f}."
                notes.append(f"{model} trained on {each.seen} of the {each.images} frames of {name}. {without}")
        return notes

    def save(self, path: str | PathLike[str]) -> None:
        """Write the file that `evaluate --json` writes."""
        known = {name: value for name, value in vars(self).items() if value is not None}
        write_whole(Path(path), json.dumps({"format": SCORES_VERSION, **known}, default=asdict))

    def __repr__(self) -> str:
        return self.table()

    def _repr_html_(self) -> str:
        return self.table("html")


class IncompleteScoresError(PolypsegError):
    """Some dataset could not be scored. `scores` has the others."""

    def __init__(self, scores: Scores) -> None:
        super().__init__("\n".join(f"{name} was not scored. {error}" for name, error in scores.errors.items()))
        self.scores = scores


def read_scores(path: Path) -> Scores:
    try:
        stored = json.loads(path.read_bytes())
        if stored.pop("format") > SCORES_VERSION:
            raise UsageError(f"{path} was written by a newer polypseg. Upgrade to open it.")
        stored["datasets"] = {name: DatasetScores(**each) for name, each in stored["datasets"].items()}
        scores = Scores(**stored | {"cost": Cost(**stored["cost"]) if "cost" in stored else None})
        if scores.protocol in PROTOCOLS and all(each.rows for each in scores.datasets.values()):
            return scores
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError, AttributeError):
        pass
    raise UsageError(f"{path} is not a result of `polypseg evaluate --json` on images.")
