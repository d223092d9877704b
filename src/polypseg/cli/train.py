"""`polypseg train`."""

from pathlib import Path
from typing import Annotated

import typer

import polypseg
from polypseg.cli.options import (
    ChangesOption,
    ClassesOption,
    DataOption,
    Device,
    DeviceOption,
    ExtraRowsOption,
    GroupsOption,
    PolypFreeOption,
)
from polypseg.terminal import printable


def train(
    recipe: Annotated[str, typer.Argument(help="A .toml file, or a built-in name such as finetune or dcrnet.")],
    data: DataOption,
    out: Annotated[Path, typer.Option(metavar="RUN", help="Folder for the run.")],
    start: Annotated[str | None, typer.Option("--from", metavar="MODEL", help="Start from a trained model.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from the run's last checkpoint.")] = False,
    minutes: Annotated[float | None, typer.Option(help="A wall-clock budget; the schedule shrinks to fit.")] = None,
    changes: ChangesOption = None,
    polyp_free: PolypFreeOption = None,
    groups: GroupsOption = None,
    extra_rows: ExtraRowsOption = False,
    classes: ClassesOption = None,
    device: DeviceOption = Device.auto,
    checkpoint_seconds: Annotated[float, typer.Option(min=0, help="Time between checkpoints.")] = 120,
) -> None:
    """Train a model, or adapt a trained one to your own frames."""
    trained = polypseg.train(
        recipe,
        data,
        out,
        start=start,
        resume=resume,
        minutes=minutes,
        changes=changes or (),
        polyp_free=polyp_free or (),
        groups=groups,
        classes=classes or (),
        extra_rows=extra_rows,
        device=device,
        checkpoint_seconds=checkpoint_seconds,
    )
    if trained:
        print(printable(f"{trained}\nUse it with: polypseg predict FILES --model {out}"))
