"""A training run's history as a page of curves."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from polypseg.files import write_whole
from polypseg.reports.pages import page

_TITLES = {
    "loss": "Training loss",
    "dice": "Validation Dice",
    "missed": "Validation polyps missed",
    "false_alarms": "Validation false alarms",
}


def write_curves(path: Path, history: Sequence[Mapping[str, float]]) -> None:
    curves = {title: [(row["images"], row[key]) for row in history if key in row] for key, title in _TITLES.items()}
    drawn = {title: points for title, points in curves.items() if points}
    write_whole(path, page("curves.html", name=path.parent.name, curves=drawn))
