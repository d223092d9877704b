"""Finding the images that an annotation file lists, which often names them by another machine's paths."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PureWindowsPath

from polypseg.datasets.outlines import Outlines
from polypseg.datasets.samples import Dataset, Sample, plain, sample_below
from polypseg.datasets.split_names import Split, split_called, split_mentioned
from polypseg.files import absolute


@dataclass(frozen=True)
class ListedImage:
    """`subset` is the name of its split, and `source` a full path to it, where the file gives them."""

    name: str
    outlines: Outlines
    subset: str = ""
    source: str = ""


def dataset_of_export(
    path: Path, name: str, listed: Sequence[ListedImage], classes: Sequence[str], problems: list[str]
) -> Dataset:
    """The frames that the annotation file `path` lists. Its name, or its folder's, may give their split."""
    home = path.parent.parent if path.parent.name.lower() == "annotations" else path.parent
    own_split = split_mentioned(path.stem) or split_called(home.name)
    folders = cache(lambda subset: _image_folders(path, home, subset, split_called(subset) or own_split))
    several_subsets = len({image.subset for image in listed}) > 1
    samples: dict[Path, Sample] = {}
    for image in listed:
        found = _find(image, folders(image.subset))
        if not found:
            problems.append(f"{path} lists {image.name}, which is not beside it or in an images folder.")
        elif found[1] in samples:
            problems.append(f"{path} lists two images that both lead to {found[1]}.")
        else:
            relative, file = found
            if (several_subsets or split_called(image.subset)) and relative.parts[0] != image.subset:
                relative = image.subset / relative
            samples[file] = sample_below(name, relative, file, image.outlines, own_split)
    return Dataset(name, list(samples.values()), problems, dict.fromkeys(classes))


def _image_folders(path: Path, home: Path, subset: str, split: Split | None) -> list[Path]:
    """Where tools keep the images, the likeliest first."""
    roots = [
        folder for folder in (home / "images", home, home / "data", path.parent.parent / "images") if folder.is_dir()
    ]
    wanted = plain(subset or path.stem.removeprefix("instances_"))
    own = [
        folder
        for root in roots
        for folder in root.iterdir()
        if (plain(folder.name) == wanted or (split and split_called(folder.name) == split)) and folder.is_dir()
    ]
    own.sort(key=lambda folder: plain(folder.name) != wanted)
    return [*own, *(folder / "images" for folder in own), *roots, path.parent, path.parent.parent]


def _find(image: ListedImage, folders: list[Path]) -> tuple[Path, Path] | None:
    """(the name as far as it holds here, the file). Leading folders are dropped until the rest is found."""
    parts = PureWindowsPath(image.name.strip()).parts  # takes either kind of slash
    whole = Path(image.name.strip().replace("\\", "/"))
    if image.source and Path(image.source).is_absolute() and Path(image.source).is_file():
        return whole, Path(image.source)
    for relative in (whole, *(Path(*parts[start:]) for start in range(1, len(parts)))):
        for folder in folders:
            if (folder / relative).is_file():
                return relative, absolute(folder / relative)
    return None
