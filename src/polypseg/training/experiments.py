"""A paper's whole table: each row trained and scored over several seeds."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field
from rich.progress import Progress

from polypseg.datasets.discovery import paired_samples
from polypseg.datasets.samples import Dataset, Sample
from polypseg.errors import UsageError, name_some
from polypseg.evaluation.evaluate import score_datasets
from polypseg.evaluation.predictors import ModelPredictor
from polypseg.evaluation.scores import IncompleteScoresError, Scores
from polypseg.inference.segmenter import Segmenter
from polypseg.networks.base import Settings
from polypseg.parallel import worker_count
from polypseg.training.recipe import RECIPE_FOLDER, load_recipe, read_toml, validated
from polypseg.training.train import train


class Table(Settings):
    """Each row is a list of `KEY=VALUE` changes to the one recipe."""

    recipe: str
    protocol: Literal["standard", "pranet", "dcrnet"]
    rows: dict[str, list[str]] = Field(min_length=1)


def load_table(source: str, only: Sequence[str] = ()) -> Table:
    table = validated(Table, read_toml(source, RECIPE_FOLDER / "tables"), source)
    if unknown := set(only) - set(table.rows):
        raise UsageError(f"{source} has no row {name_some(unknown)}. It has: {', '.join(table.rows)}.")
    if len(set(map(_folder_name, table.rows))) < len(table.rows):
        raise UsageError(f"Two rows of {source} have names too alike to tell their folders apart.")
    return table.model_copy(update={"rows": {row: table.rows[row] for row in only or table.rows}})


def run_table(
    table: Table,
    samples: Sequence[Sample],
    tests: Sequence[Dataset],
    out: Path,
    seeds: int,
    changes: Sequence[str],
    device: str,
    progress: Progress,
) -> dict[str, list[Scores]]:
    """Each row's scores, one per seed; empty in a secondary process. Finished runs are not trained again."""
    trained_on = {sample.image.resolve() for sample in samples if sample.split != "test"}
    if leaked := [sample.key for sample in paired_samples(tests) if sample.image.resolve() in trained_on]:
        raise UsageError(f"These test frames are also training frames: {name_some(leaked)}.")
    # Every recipe is read first, so that a slip in the last row shows before the first has trained.
    runs = [
        (row, seed, load_recipe(table.recipe, [*changes, *own, f"seed={seed}"]))
        for seed in range(seeds)
        for row, own in table.rows.items()
    ]
    scores: dict[str, list[Scores]] = {}
    for row, seed, recipe in progress.track(runs, description="Table"):
        folder = out / _folder_name(row) / f"seed-{seed}"
        if not train(recipe, samples, folder, resume=True, device=device, progress=progress):
            continue
        result = score_datasets(
            tests, ModelPredictor(Segmenter(folder, device=device, workers=worker_count())), table.protocol
        )
        if result.errors:
            raise IncompleteScoresError(result)
        result.save(folder / "scores.json")
        scores.setdefault(row, []).append(result)
    return scores


def table_rows(scores: Mapping[str, list[Scores]]) -> list[list[str]]:
    """Dice per dataset and their mean, as the mean and standard deviation over the seeds."""
    first = next(iter(scores.values()))[0]
    names = [name for name, summary in first.datasets.items() if summary.dice is not None]
    rows = [[f"Dice, {first.protocol} protocol", "Seeds", *names, "Mean"]]
    for row, runs in scores.items():
        dice = np.array([[run.datasets[name].dice for name in names] for run in runs])
        columns = [*dice.T, dice.mean(axis=1)]
        cells = [f"{each.mean():.3f}" + (f" ± {each.std(ddof=1):.3f}" if len(runs) > 1 else "") for each in columns]
        rows.append([row, str(len(runs)), *cells])
    return rows


def _folder_name(row: str) -> str:
    return re.sub(r"[^\w+]+", "-", row.lower().replace(" + ", "+")).strip("-")
