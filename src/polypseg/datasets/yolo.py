"""Datasets in YOLO's segmentation format: a text file of polygons per image, and usually a data.yaml."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import yaml

from polypseg.datasets.outlines import Outlines, Shape
from polypseg.datasets.pairing import name_key
from polypseg.datasets.samples import Dataset, sample_below
from polypseg.datasets.split_names import SPLITS, Split, split_called
from polypseg.errors import UsageError
from polypseg.files import absolute, read_text, visible_entries, walk
from polypseg.media.kinds import is_picture
from polypseg.media.shapes import draw_polygons

_CLASS_LIST = "classes.txt"
_BOX_NUMBERS = 4


def yolo_file(folder: Path) -> Path | None:
    """The folder's data.yaml, whatever it is called."""
    files = [file for file in visible_entries(folder) if file.suffix.lower() in {".yaml", ".yml"} and file.is_file()]
    found = [file for file in files if b"names" in file.read_bytes()]
    if len(found) > 1:
        raise UsageError(f"{folder} holds both {found[0].name} and {found[1].name}. Give the one that you mean.")
    return found[0] if found else None


def has_yolo_labels(folder: Path) -> bool:
    """Whether a folder of labels holds text files, and no mask."""
    return any(walk(folder, _is_label)) and not any(walk(folder, is_picture))


def read_yolo(path: Path, name: str) -> Iterator[Dataset]:
    """One dataset for each split that the data.yaml at `path` lists."""
    document = _document(path)
    entries = {split: value for key, value in document.items() if (split := split_called(str(key))) and value}
    if not entries:
        yield read_yolo_folder(path.parent / "images", name, None)
    seen: set[Path] = set()
    for split in (split for split in SPLITS if split in entries):
        places = entries[split] if isinstance(entries[split], list) else [entries[split]]
        found = [(place, _images_at(str(place), path, str(document.get("path") or ""))) for place in places]
        # Roboflow lists all three splits whether or not they exist, and some files list `train` again as `val`.
        problems = [
            f"{path} lists {place}, which is not beside it."
            for place, images in found
            if images is None and split == "train"
        ]
        images = [image for _, images in found for image in images or []]
        if split == "validation" and seen.issuperset(images):
            continue
        seen.update(images)
        yield _dataset(f"{name}/{split}", images, _class_names(document), split, problems)


def read_yolo_folder(images: Path, name: str, split: Split | None) -> Dataset:
    """An images folder with a labels folder beside it. The class names are looked for up to two folders above."""
    names: dict[str, str] = {}
    for folder in (images.parent.parent, images.parent):
        if (folder / _CLASS_LIST).is_file():
            names = _class_names({"names": read_text(folder / _CLASS_LIST).strip().splitlines()})
        elif (folder / "data.yaml").is_file():
            names = _class_names(_document(folder / "data.yaml"))
    return _dataset(name, list(walk(images, is_picture)) if images.is_dir() else [], names, split, [])


def _document(path: Path) -> dict[Any, Any]:
    try:
        document = yaml.safe_load(read_text(path))
    except yaml.YAMLError as error:
        raise UsageError(f"{path} is not valid YAML: {' '.join(str(error).split())}.") from None
    if not isinstance(document, dict) or not isinstance(document.get("names"), list | dict):
        raise UsageError(f"{path} is not YOLO's data.yaml: it has no list of names.")
    return document


def _class_names(document: dict[Any, Any]) -> dict[str, str]:
    names = document["names"]
    return {str(number): str(name) for number, name in (names.items() if isinstance(names, dict) else enumerate(names))}


def _images_at(place: str, path: Path, root: str) -> list[Path] | None:
    """The images of a folder or of a text file that lists them; None if there is no such place."""
    found = _locate(place, path.parent, root)
    if not found or found.is_dir():
        return list(walk(found, is_picture)) if found else None
    lines = [line.strip() for line in read_text(found).splitlines() if line.strip()]
    images = [_locate(line, found.parent, root) for line in lines]
    if None in images:
        raise UsageError(f"{found} lists {lines[images.index(None)]}, which is not beside it.")
    return [image for image in images if image]


def _locate(place: str, folder: Path, root: str) -> Path | None:
    """What lies beside the file wins, since its paths, and its `path` key, are often another machine's."""
    parts = [part for part in PureWindowsPath(place).parts if part != ".."][bool(PureWindowsPath(place).anchor) :]
    # A bare "images" would belong to any split, so the folder that names the split is never dropped.
    last = max((index for index, part in enumerate(parts) if split_called(part)), default=len(parts) - 1)
    nearby = [folder.joinpath(*parts[start:]) for start in range(last + 1)]
    return next((absolute(each) for each in (*nearby, folder / root / place, folder / place) if each.exists()), None)


def _dataset(
    name: str, images: Sequence[Path], classes: dict[str, str], split: Split | None, problems: list[str]
) -> Dataset:
    """An empty or absent label file means no polyp, as it does to YOLO. A label file without an image is a problem."""
    labels: dict[Path, dict[str, Path]] = {}
    for folder in dict.fromkeys(image.parent for image in images):
        top = _images_folder(folder)
        place = top.with_name("labels") / folder.relative_to(top) if top else folder
        files = visible_entries(place) if place.is_dir() else []
        labels[folder] = {name_key(file, place): file for file in files if _is_label(file)}
        stems = {name_key(file, folder) for file in visible_entries(folder) if is_picture(file)}
        problems += [f"The label file {file} has no image." for key, file in labels[folder].items() if key not in stems]
    if images and not any(labels.values()):
        problems.append(f"No image in {images[0].parent} has a label file. If none shows a polyp, add empty ones.")

    samples = []
    for image in images:
        file = labels[image.parent].get(name_key(image, image.parent))
        outlines = Outlines("YOLO", str(file), _shapes(file, classes) if file else [])
        samples.append(
            sample_below(name, image.relative_to(_images_folder(image) or image.parent), image, outlines, split)
        )
    return Dataset(name, samples, problems, dict.fromkeys(classes.values()))


def _images_folder(path: Path) -> Path | None:
    return next((folder for folder in (path, *path.parents) if folder.name.lower() == "images"), None)


def _is_label(file: Path) -> bool:
    return file.suffix == ".txt" and file.name != _CLASS_LIST


def _shapes(file: Path, classes: dict[str, str]) -> list[Shape]:
    shapes = []
    for number, line in enumerate(read_text(file).splitlines(), 1):
        if words := line.split():
            label = words[0].removesuffix(".0")
            if not label.isdigit() or (classes and label not in classes):
                raise UsageError(f"{file}, line {number}: {words[0]!r} is not the number of a class.")
            draw = partial(_draw, words[1:]) if len(words) > 1 + _BOX_NUMBERS else None
            shapes.append(Shape(classes.get(label, label), f"line {number} of {file}", draw))
    return shapes


def _draw(words: list[str], height: int, width: int) -> np.ndarray:
    shares = np.array(words, float)
    if len(shares) % 2 or not np.abs(shares - 0.5).max() < 0.6:
        raise ValueError("a polygon is pairs of x and y, each from 0 to 1")
    return draw_polygons([(shares.reshape(-1, 2) * (width, height)).ravel().tolist()], height, width)
