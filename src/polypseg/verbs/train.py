"""`polypseg.train`."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from polypseg.datasets.discovery import DataSource, find_datasets, paired_samples
from polypseg.errors import require_extra
from polypseg.model_info import ModelSource
from polypseg.results.reviewed_data import with_reviews
from polypseg.terminal import progress_bars, say

if TYPE_CHECKING:
    from polypseg.training.history import HistoryRow
    from polypseg.training.recipe import Changes, RecipeSource
    from polypseg.training.train import Trained


def train(
    recipe: "RecipeSource",
    data: DataSource,
    out: str | PathLike[str],
    *,
    start: ModelSource | None = None,
    resume: bool = False,
    minutes: float | None = None,
    changes: "Changes" = (),
    polyp_free: DataSource = (),
    groups: str | PathLike[str] | None = None,
    classes: Sequence[str] = (),
    extra_rows: bool = False,
    device: str = "auto",
    checkpoint_seconds: float = 120,
) -> "Trained | None":
    """Train into the folder `out`, from the model `start` if given. Of several processes, all but the first get None.

    `recipe` is a built-in name, a TOML file or a dict, and `changes` has values by key: `{"optimizer.rate": 1e-3}`.
    """
    require_extra("train")
    from polypseg.networks.loading import load_model
    from polypseg.training.recipe import is_built_in, own_network
    from polypseg.training.train import recipe_for_run
    from polypseg.training.train import train as run

    samples = paired_samples(find_datasets(with_reviews(data), polyp_free, groups, classes, extra_rows))
    if minutes is not None:
        changes = {**changes, "minutes": minutes} if isinstance(changes, Mapping) else [*changes, f"minutes={minutes}"]
    model = load_model(start, own_network(recipe, changes)) if start else None
    settings = recipe_for_run(recipe, changes, model.info if model else None, Path(out))
    with progress_bars() as progress:
        return run(
            settings,
            samples,
            Path(out),
            built_in=str(recipe) if is_built_in(recipe) else "",
            start=model,
            resume=resume,
            device=device,
            checkpoint_seconds=checkpoint_seconds,
            progress=progress,
            on_check=lambda report: say("\n".join(report.description())),
            on_validation=_log,
        )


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
