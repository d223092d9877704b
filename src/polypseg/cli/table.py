"""`polypseg table`."""

from pathlib import Path
from typing import Annotated

import typer

from polypseg.cli.options import (
    ChangesOption,
    ClassesOption,
    DataOption,
    Device,
    DeviceOption,
    ExtraRowsOption,
    GroupsOption,
)
from polypseg.errors import require_extra
from polypseg.terminal import printable, progress_bars


def table(
    name: Annotated[str, typer.Argument(help="A .toml file, or comparison, naf_ucanet_ablation or dcrnet_ablation.")],
    data: DataOption,
    out: Annotated[Path, typer.Option(help="Folder for the runs, their scores and the table.")],
    test: Annotated[
        list[Path] | None, typer.Option(metavar="DATA...", help="What to score on. Default: --data's test split.")
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, help="Runs per row.")] = 3,
    rows: Annotated[list[str] | None, typer.Option("--row", help="Only this row; may be repeated.")] = None,
    changes: ChangesOption = None,
    groups: GroupsOption = None,
    extra_rows: ExtraRowsOption = False,
    classes: ClassesOption = None,
    device: DeviceOption = Device.auto,
) -> None:
    """Train and score every row of a paper's table. Run it again to resume."""
    require_extra("train")
    from polypseg.datasets.discovery import find_datasets, paired_samples
    from polypseg.evaluation.evaluate import select_split
    from polypseg.files import absolute, write_whole
    from polypseg.tables import render
    from polypseg.training.experiments import load_table, run_table, table_rows

    plan = load_table(name, rows or [])
    everything = find_datasets([*data, *(test or [])], [], groups, classes or [], extra_rows)
    ours = [dataset for dataset in everything if dataset.given in set(map(absolute, data))]
    theirs = [dataset for dataset in everything if dataset.given in set(map(absolute, test or data))]
    samples, tests = paired_samples(ours), select_split(theirs, None if test else "test")
    with progress_bars() as progress:
        scores = run_table(plan, samples, tests, out, seeds, changes or [], device, progress)
    if scores:
        cells = table_rows(scores)
        write_whole(out / "table.md", render(cells, "markdown") + "\n")
        print(printable(render(cells)))
