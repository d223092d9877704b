"""From the DATA arguments of a command to datasets."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from os import PathLike
from pathlib import Path

from polypseg.datasets.classes import with_classes
from polypseg.datasets.coco import read_coco
from polypseg.datasets.cvat import read_cvat
from polypseg.datasets.folders import read_folder, read_polyp_free
from polypseg.datasets.groups import spelled_alike, with_groups
from polypseg.datasets.listing import read_listing
from polypseg.datasets.samples import Dataset, Sample
from polypseg.datasets.split_names import split_called
from polypseg.datasets.yolo import read_yolo
from polypseg.errors import PolypsegError, UsageError
from polypseg.files import absolute

DataSource = str | PathLike[str] | Sequence[str | PathLike[str]]


def as_paths(data: DataSource) -> list[Path]:
    return [Path(data)] if isinstance(data, str | PathLike) else [Path(each) for each in data]


def find_datasets(
    data: DataSource,
    polyp_free: DataSource = (),
    groups: str | PathLike[str] | None = None,
    classes: Sequence[str] | None = (),
    extra_rows: bool = False,
) -> list[Dataset]:
    """Every dataset that `data` holds, then the folders declared `polyp_free`, under distinct names.

    `groups` is a table of frames and groups, which with `extra_rows` may list other frames too. `classes` are those
    that count as polyps; None keeps them all, for a caller that needs only the images.
    """
    paths, polyp_free = as_paths(data), as_paths(polyp_free)
    if not paths and not polyp_free:
        raise UsageError("Give some DATA: a folder of images and masks, an annotation tool's export or a CSV list.")
    found: list[Dataset] = []
    for given in dict.fromkeys([*paths, *polyp_free]):
        path = absolute(given)
        if not path.exists():
            raise UsageError(f"{given} does not exist.")
        datasets = [read_polyp_free(path, path.name, split_called(path.name))] if given in polyp_free else _read(path)
        if not any(dataset.samples or dataset.problems for dataset in datasets):
            raise UsageError(f"{given} holds no images.")
        found += [replace(dataset, given=path) for dataset in datasets if dataset.samples or dataset.problems]
    found = _named_apart(found)
    labelled = found if classes is None else with_classes(found, [classes] if isinstance(classes, str) else classes)
    return _grouped(labelled, Path(groups) if groups else None, extra_rows)


def paired_samples(datasets: Sequence[Dataset]) -> list[Sample]:
    """All the samples, or an error that names the files that could not be paired."""
    require_no_problems(problems_of(datasets))
    return [sample for dataset in datasets for sample in dataset.samples]


def problems_of(datasets: Sequence[Dataset]) -> list[str]:
    return list(dict.fromkeys(problem for dataset in datasets for problem in dataset.problems))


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
        return list(read_folder(path, path.name, split_called(path.name)))
    match path.suffix.lower():
        case ".json":
            return [read_coco(path, path.stem)]
        case ".xml":
            return [read_cvat(path, path.stem)]
        case ".yaml" | ".yml":
            return list(read_yolo(path, path.parent.name))
        case ".csv" | ".tsv" | ".txt":
            return [read_listing(path)]
    raise UsageError(f"{path} is not a folder, or a .json, .xml, .yaml or .csv file. Unpack an archive first.")


def _named_apart(datasets: list[Dataset]) -> list[Dataset]:
    """Datasets of one name get that of the folder above as well."""
    uses = Counter(dataset.name for dataset in datasets)
    named = []
    for dataset in datasets:
        if uses[dataset.name] > 1 and (path := dataset.given):
            folders = path.parents if dataset.name == path.name or path.is_file() else [path]
            above = next((folder.name for folder in folders if folder.name != "annotations"), "")
            name = f"{above}/{dataset.name}"
            dataset = replace(dataset, name=name, samples=[replace(each, dataset=name) for each in dataset.samples])
        named.append(dataset)
    name, count = Counter(dataset.name for dataset in named).most_common(1)[0]
    if count > 1:
        raise UsageError(f"Two datasets are both called {name}. Give each once, or rename one.")
    return named


def _grouped(datasets: list[Dataset], table: Path | None, extra_rows: bool) -> list[Dataset]:
    samples = [sample for each in datasets for sample in each.samples]
    samples, problems = with_groups(samples, table, extra_rows) if table else (samples, [])
    rest = iter(spelled_alike(samples))
    return [
        replace(each, samples=list(islice(rest, len(each.samples))), problems=each.problems + problems)
        for each in datasets
    ]
