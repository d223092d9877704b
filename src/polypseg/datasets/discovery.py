"""From the DATA arguments of a command to datasets."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from polypseg.datasets.coco import read_coco
from polypseg.datasets.folders import read_folder, read_polyp_free
from polypseg.datasets.groups import with_groups
from polypseg.datasets.listing import read_listing
from polypseg.datasets.samples import SPLIT_NAMES, Dataset, Sample
from polypseg.errors import PolypsegError, UsageError
from polypseg.files import absolute


def find_datasets(paths: Sequence[Path], polyp_free: Sequence[Path] = ()) -> list[Dataset]:
    """Every dataset that `paths` hold, then the folders declared `polyp_free`, under distinct names."""
    if not paths and not polyp_free:
        raise UsageError("Give some DATA: a folder of images and masks, a COCO file or a CSV list.")
    found: list[tuple[Path, Dataset]] = []
    for given in dict.fromkeys([*paths, *polyp_free]):
        path = absolute(given)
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


def find_samples(paths: Sequence[Path], polyp_free: Sequence[Path], groups: Path | None) -> list[Sample]:
    """Every frame of the data, for training, grouped by the table `groups` if there is one."""
    samples = paired_samples(find_datasets(paths, polyp_free))
    # `--data set/*` must mean the same as `--data set`, so a folder's own name marks its frames too.
    for folder in map(absolute, [*paths, *polyp_free]):
        if split := SPLIT_NAMES.get(folder.name.lower()):
            samples = [
                replace(each, split=each.split or split) if each.image.is_relative_to(folder) else each
                for each in samples
            ]
    return with_groups(samples, groups) if groups else samples


def paired_samples(datasets: Sequence[Dataset]) -> list[Sample]:
    """All the samples, or an error that names the files that could not be paired."""
    require_no_problems([problem for dataset in datasets for problem in dataset.problems])
    return [sample for dataset in datasets for sample in dataset.samples]


def require_no_problems(problems: Sequence[str]) -> None:
    if problems:
        lines = list(problems[:10])
        if len(problems) > 10:
            lines.append(f"... and {len(problems) - 10} more; `polypseg check` lists them all.")
        if any(problem.endswith("has no mask.") for problem in problems):
            lines.append("If a folder has no polyps, and so no masks, pass it with --polyp-free.")
        raise PolypsegError("\n".join(lines))


def _read(path: Path) -> list[Dataset]:
    if path.is_dir():
        return list(read_folder(path, path.name))
    if path.suffix.lower() == ".json":
        return [read_coco(path, path.stem)]
    if path.suffix.lower() in {".csv", ".tsv", ".txt"}:
        return [read_listing(path)]
    raise UsageError(f"{path} is not a folder, a COCO .json file or a .csv file. Unpack an archive first.")


def _renamed(dataset: Dataset, name: str) -> Dataset:
    return replace(dataset, name=name, samples=[replace(sample, dataset=name) for sample in dataset.samples])
