"""`polypseg compare`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import polypseg
from polypseg.cli.options import ClassesOption, PolypFreeOption
from polypseg.errors import UsageError
from polypseg.terminal import printable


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
    paper: Annotated[bool, typer.Option("--paper", help="Datasets across and methods down, the best in bold.")] = False,
    quoted: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Published figures for that table: method, protocol, ...")
    ] = None,
    picture: Annotated[Path | None, typer.Option(metavar="FILE.png", help="Draw cases side by side.")] = None,
    data: Annotated[
        list[Path] | None, typer.Option(metavar="DATA...", help="The scored frames, for --picture.")
    ] = None,
    cases: Annotated[
        list[str] | None,
        typer.Option("--case", help="A frame to draw; may be repeated. Default: the last run's worst."),
    ] = None,
    polyp_free: PolypFreeOption = None,
    classes: ClassesOption = None,
) -> None:
    """Set runs side by side, with paired differences from the first and their 95% intervals."""
    if bool(picture) != bool(data or polyp_free) or (cases and not picture):
        raise UsageError("--picture needs the frames in --data, and --data and --case need --picture.")
    comparison = polypseg.compare(results, metric=metric, quoted=quoted)
    print(printable(comparison.table(style) if paper or quoted else comparison.differences_table(style)))
    if picture:
        comparison.picture(data or (), cases or 6, out=picture, polyp_free=polyp_free or (), classes=classes or ())
