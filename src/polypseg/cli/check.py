"""`polypseg check`."""

from pathlib import Path
from typing import Annotated

import typer

import polypseg
from polypseg.cli.options import ClassesOption, DataArgument, ExtraRowsOption, GroupsOption, PolypFreeOption
from polypseg.terminal import printable


def check(
    data: DataArgument,
    against: Annotated[
        list[Path] | None, typer.Option(metavar="DATA...", help="Other data in which to look for the same frames.")
    ] = None,
    polyp_free: PolypFreeOption = None,
    groups: GroupsOption = None,
    extra_rows: ExtraRowsOption = False,
    classes: ClassesOption = None,
    json_file: Annotated[Path | None, typer.Option("--json", help="Write the whole report, with every name.")] = None,
    sheet: Annotated[
        Path | None, typer.Option(metavar="FILE.jpg", help="Write a contact sheet with the outlines.")
    ] = None,
) -> None:
    """Report what a dataset holds and what is wrong with it. Changes nothing."""
    report = polypseg.check(
        data,
        against=against or (),
        polyp_free=polyp_free or (),
        groups=groups,
        classes=classes or (),
        extra_rows=extra_rows,
        sheet=sheet,
        json=json_file,
    )
    if against and not report.against:
        print("No frame is also in the --against data.")
    print(printable(str(report)))
    if report.problems:
        raise typer.Exit(1)
