"""`polypseg compare`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from polypseg.cli.terminal import printable
from polypseg.errors import UsageError


class Style(StrEnum):
    text = "text"
    markdown = "markdown"
    csv = "csv"
    latex = "latex"


def compare(
    results: Annotated[
        list[Path],
        typer.Argument(metavar="RESULT.json...", exists=True, dir_okay=False, help="Files from evaluate --json."),
    ],
    metric: Annotated[str, typer.Option(help="Any figure of the results, such as iou or false_alarm_rate.")] = "dice",
    style: Annotated[Style, typer.Option("--format")] = Style.text,
) -> None:
    """Set runs side by side, with paired differences from the first and their 95% intervals."""
    from polypseg.evaluation.comparison import compare as pair
    from polypseg.evaluation.evaluate import read_scores
    from polypseg.reports.tables import Cell, render

    if len(set(results)) < len(results):
        raise UsageError("A result is given twice.")
    distinct = len({path.stem for path in results}) == len(results)
    runs = {path.stem if distinct else str(path): read_scores(path) for path in results}
    lines = pair(runs, metric)
    protocol = next(iter(runs.values()))["protocol"]
    rows: list[list[Cell]] = [
        ["Dataset", "Run", f"{metric} ({protocol} protocol)", "Difference", "95% low", "95% high"]
    ]
    rows += [[line.dataset, line.run, line.value, line.difference, line.low, line.high] for line in lines]
    print(printable(render(rows, style)))
