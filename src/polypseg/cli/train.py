"""`polypseg train`."""

from pathlib import Path
from typing import Annotated

import typer

from polypseg.cli.terminal import progress_bars


def train(
    recipe: str,
    data: Annotated[list[Path], typer.Option()],
    out: Annotated[Path, typer.Option()],
    groups: Path | None = None,
    resume: bool = False,
    changes: Annotated[list[str] | None, typer.Option("--set")] = None,
) -> None:
    from polypseg.datasets.discovery import find_datasets, paired_samples
    from polypseg.datasets.groups import with_groups
    from polypseg.training.recipe import load_recipe
    from polypseg.training.train import train as run

    samples = paired_samples(find_datasets(data))
    if groups:
        samples = with_groups(samples, groups)
    with progress_bars() as progress:
        run(load_recipe(recipe, changes or []), samples, out, resume=resume, progress=progress)
