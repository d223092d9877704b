"""`polypseg train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from polypseg.cli.check import describe_report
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
from polypseg.cli.terminal import printable, progress_bars, say
from polypseg.errors import require_extra

if TYPE_CHECKING:
    from polypseg.training.history import HistoryRow
    from polypseg.training.train import Trained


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
    require_extra("train")
    from polypseg.datasets.discovery import find_datasets, paired_samples
    from polypseg.networks.loading import load_model
    from polypseg.training.recipe import is_built_in
    from polypseg.training.train import recipe_for_run
    from polypseg.training.train import train as run

    samples = paired_samples(find_datasets(data, polyp_free or [], groups, classes or [], extra_rows))
    model = load_model(start) if start else None
    budget = [] if minutes is None else [f"minutes={minutes}"]
    settings = recipe_for_run(recipe, [*(changes or []), *budget], model.info if model else None, out)
    with progress_bars() as progress:
        trained = run(
            settings,
            samples,
            out,
            built_in=recipe if is_built_in(recipe) else "",
            start=model,
            resume=resume,
            device=device,
            checkpoint_seconds=checkpoint_seconds,
            progress=progress,
            on_check=lambda report: say("\n".join(describe_report(report))),
            on_validation=_log,
        )
    if trained:
        print(printable(_summary(trained, out)))


def _log(row: "HistoryRow") -> None:
    """A few lines per validation, so that a job's log shows progress where no bar can."""
    say(f"{row.images:,} images: {_listed(row.headline).replace('_', ' ')}")
    details = {
        "Dice by size": row.dice_by_size,
        "Missed by size": row.missed_by_size,
        "Dice by source": row.dice_by_source,
        "False alarms at the fixed hit rate": row.false_alarms_by_source,
    }
    for title, figures in details.items():
        if figures:
            say(f"  {title}: {_listed(figures)}")


def _listed(figures: dict[str, float]) -> str:
    return ", ".join(f"{name} {value:.3f}" for name, value in figures.items())


def _summary(trained: "Trained", out: Path) -> str:
    from polypseg.reports.tables import Cell, render

    first, kept, last = trained.history[0], trained.kept, trained.history[-1]
    lines = [f"Trained on {last.images:,} images in {last.seconds / 60:.1f} minutes."]
    if kept.dice is not None or kept.false_alarms is not None:
        rows: list[list[Cell]] = [["Validation", "Dice", "Missed", "False alarms"]]
        if first.step == 0:
            rows.append(["Before", first.dice, first.missed, first.false_alarms])
        lines.append(render([*rows, ["After", kept.dice, kept.missed, kept.false_alarms]]))
        if kept.false_alarms is None:
            lines.append("No validation frame is polyp-free, so false alarms are unmeasured. See --polyp-free.")
    if kept.step == 0:
        lines.append("Training did not beat the starting weights on validation, so they are kept.")
    return "\n".join([*lines, f"Curves: {out / 'curves.html'}", f"Use it with: polypseg predict FILES --model {out}"])
