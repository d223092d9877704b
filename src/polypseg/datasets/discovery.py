"""From the DATA arguments of a command to datasets."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from polypseg.datasets.folders import read_folder, read_polyp_free
from polypseg.datasets.samples import Dataset, Sample
from polypseg.errors import PolypsegError, UsageError


def find_datasets(paths: Sequence[Path], polyp_free: Sequence[Path] = ()) -> list[Dataset]:
    """Every dataset that `paths` hold, then the folders declared `polyp_free`, under distinct names."""
    found: list[tuple[Path, Dataset]] = []
    for given in dict.fromkeys([*paths, *polyp_free]):
        path = Path(os.path.abspath(given))  # noqa: PTH100 - `resolve` would rename a linked folder
        if not path.exists():
            raise UsageError(f"{given} does not exist.")
        datasets = [read_polyp_free(path, path.name)] if given in polyp_free else _read(path)
        if not any(dataset.samples or dataset.problems for dataset in datasets):
            raise UsageError(f"{given} holds no images.")
        found += [(path, dataset) for dataset in datasets if dataset.samples or dataset.problems]

    uses = Counter(dataset.name for _, dataset in found)
    named = [
        _renamed(dataset, f"{(path.parent if dataset.name == path.name else path).name}/{dataset.name}")
        if uses[dataset.name] > 1
        else dataset
        for path, dataset in found
    ]
    name, count = Counter(dataset.name for dataset in named).most_common(1)[0]
    if count > 1:
        raise UsageError(f"Two datasets are both called {name}. Give each once, or rename one.")
    return named


def paired_samples(datasets: Sequence[Dataset]) -> list[Sample]:
    """All the samples, or an error that names the files that could not be paired."""
    problems = [problem for dataset in datasets for problem in dataset.problems]
    if problems:
        lines = problems[:10] + [f"... and {len(problems) - 10} more."] * (len(problems) > 10)
        hint = "If a folder has no polyps and so no masks, pass it with --polyp-free."
        raise PolypsegError("\n".join([*lines, hint]))
    return [sample for dataset in datasets for sample in dataset.samples]


def _read(path: Path) -> list[Dataset]:
    return list(read_folder(path, path.name))


def _renamed(dataset: Dataset, name: str) -> Dataset:
    return replace(dataset, name=name, samples=[replace(sample, dataset=name) for sample in dataset.samples])
