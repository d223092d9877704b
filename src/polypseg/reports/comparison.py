"""Runs side by side, as a paper shows them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from polypseg.datasets.discovery import DataSource
from polypseg.evaluation.comparison import MEAN, Difference, differences
from polypseg.evaluation.quoted import Quoted, QuotedSource, read_quoted
from polypseg.evaluation.scores import Scores
from polypseg.reports.pictures import save_picture
from polypseg.reports.side_by_side import side_by_side
from polypseg.tables import Bold, Cell, render

_LOWER_IS_BETTER = {"mae", "hd95", "false_alarm_rate"}
_SIGNIFICANT = 0.05


@dataclass(frozen=True, repr=False)
class Comparison:
    runs: dict[str, Scores]
    metric: str
    differences: list[Difference]
    quoted: list[Quoted]

    @staticmethod
    def of(runs: Mapping[str, Scores], metric: str, quoted: QuotedSource | None) -> "Comparison":
        lines = differences(runs, metric)
        datasets = [name for name in dict.fromkeys(line.dataset for line in lines) if name != MEAN]
        return Comparison(dict(runs), metric, lines, read_quoted(quoted, datasets, metric) if quoted else [])

    @property
    def protocol(self) -> str:
        return next(iter(self.runs.values())).protocol

    def rows(self) -> list[dict[str, Any]]:
        """One plain row per dataset and run."""
        return [asdict(line) for line in self.differences]

    def differences_table(self, style: str = "text") -> str:
        header = ["Dataset", "Run", f"{self.metric} ({self.protocol} protocol)", "Difference", "95% low", "95% high"]
        rows = [[line.dataset, line.run, line.value, line.difference, line.low, line.high] for line in self.differences]
        return render([header, *rows], style, self._taint_notes())

    def table(self, style: str = "text") -> str:
        """Datasets across and methods down, as "text", "markdown", "csv", "html" or "latex"."""
        datasets = list(dict.fromkeys(line.dataset for line in self.differences))
        costs = any(scores.cost for scores in self.runs.values())
        cost_titles = ["Parameters (M)", "Multiply-adds (G)", "Latency (ms)"] if costs else []
        rows: list[list[Cell]] = [["Method", *datasets, *cost_titles]]
        for run, scores in self.runs.items():
            figures = [self._cell(line) for line in self.differences if line.run == run]
            rows.append([run, *figures, *(_cost_cells(scores) if costs else [])])
        for each in self.quoted:
            whole = len(each.values) == len(datasets) - 1
            values = each.values | ({MEAN: float(np.mean(list(each.values.values())))} if whole else {})
            name = f"{each.method} (quoted, {each.protocol} protocol)"
            rows.append([name, *map(values.get, datasets), *[None] * len(cost_titles)])
        return render(rows, style, self._notes())

    def picture(
        self, data: DataSource, cases: int | Sequence[str] = 6, *, out: str | PathLike[str] | None = None, **labels: Any
    ) -> Image.Image:
        """A row per case and a column per run. `cases` names frames, or counts the last run's worst.

        `data` and `labels` are what `evaluate` was given.
        """
        picture = Image.fromarray(side_by_side(self.runs, data, cases, **labels))
        if out:
            save_picture(Path(out), picture)
        return picture

    def _cell(self, line: Difference) -> Cell:
        rivals = [round(each.value, 3) for each in self.differences if each.dataset == line.dataset]
        best = min(rivals) if self.metric in _LOWER_IS_BETTER else max(rivals)
        text = f"{line.value:.3f}{'*' if line.p is not None and line.p < _SIGNIFICANT else ''}"
        return Bold(text) if len(rivals) > 1 and round(line.value, 3) == best else text

    def _notes(self) -> list[str]:
        notes = [f"Mean {self.metric} under the {self.protocol} protocol."]
        if tests := sum(line.p is not None for line in self.differences):
            notes.append(
                f"A star marks a difference from {next(iter(self.runs))} at p below {_SIGNIFICANT}, paired by frame, "
                f"with Holm's correction for {tests} comparison{'s' if tests > 1 else ''}."
            )
        if self.quoted:
            notes.append("Quoted figures were not measured here, and are neither ranked nor tested.")
        if hardware := dict.fromkeys(scores.cost.hardware for scores in self.runs.values() if scores.cost):
            each = (f"{scores.cost.hardware} for {run}" for run, scores in self.runs.items() if scores.cost)
            notes.append(f"Latency is from array to mask, on {', '.join(hardware if len(hardware) == 1 else each)}.")
        return notes + self._taint_notes()

    def _taint_notes(self) -> list[str]:
        return [note for run, scores in self.runs.items() for note in scores.taint_notes(run, self.metric)]

    def __repr__(self) -> str:
        return self.table()

    def _repr_html_(self) -> str:
        return self.table("html")


def _cost_cells(scores: Scores) -> list[Cell]:
    cost = scores.cost
    figures = (cost.parameters, cost.multiply_adds, cost.latency_ms) if cost else (None,) * 3
    return [None if each is None else f"{each / unit:.3g}" for each, unit in zip(figures, (1e6, 1e9, 1), strict=True)]
