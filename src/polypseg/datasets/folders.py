"""Recognising the folder layouts in which labelled frames come."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from polypseg.datasets.coco import coco_files, read_coco
from polypseg.datasets.cvat import cvat_files, read_cvat
from polypseg.datasets.pairing import pair, separate
from polypseg.datasets.samples import Dataset, sample_below
from polypseg.datasets.split_names import SPLITS, Split, split_called
from polypseg.datasets.voc import with_voc_files
from polypseg.datasets.yolo import has_yolo_labels, read_yolo, read_yolo_folder, yolo_file
from polypseg.files import visible_entries, walk
from polypseg.media.kinds import is_picture

_IMAGE_FOLDER = re.compile(r"(?:images?|imgs?|originals?|frames?|polyps|jpegimages)([_ -].*)?", re.I)
_MASK_FOLDER = re.compile(r"(?:masks?|ground[_ -]?truths?|gts?|labels?|segmentationclass)([_ -].*)?", re.I)
_POLYP_FREE_FOLDER = re.compile(r"polyp[_ -]?free", re.I)


def read_folder(folder: Path, name: str, split: Split | None = None) -> Iterator[Dataset]:
    """The datasets at or below `folder`. Those below it are named by their relative path."""
    yield from _read(folder, name, "", split, frozenset())


def read_polyp_free(folder: Path, name: str, split: Split | None = None) -> Dataset:
    """Every image below `folder`, as a frame without a polyp."""
    samples = [sample_below(name, file.relative_to(folder), file, None, split) for file in walk(folder, is_picture)]
    return Dataset(name, samples, [])


def _read(folder: Path, name: str, prefix: str, split: Split | None, seen: frozenset[Path]) -> Iterator[Dataset]:
    real = folder.resolve()
    if real in seen:
        return
    entries = visible_entries(folder)
    subfolders = [entry for entry in entries if entry.is_dir()]
    files = [entry for entry in entries if is_picture(entry) and not entry.is_dir()]
    image_folders, mask_folders = _by_ending(subfolders, _IMAGE_FOLDER), _by_ending(subfolders, _MASK_FOLDER)

    text_labels = "" in image_folders and "" in mask_folders and has_yolo_labels(mask_folders[""])

    if (text_labels or not mask_folders) and (settings := yolo_file(folder)):
        yield from _within(split, read_yolo(settings, name))
    elif text_labels:
        yield read_yolo_folder(image_folders[""], name, split)
    elif image_folders and mask_folders:
        for ending, images in image_folders.items():
            masks = mask_folders.get(ending)
            if len(image_folders) == len(mask_folders) == 1:
                masks = next(iter(mask_folders.values()))
            part = name + ending if len(image_folders) > 1 else name
            if masks is not None:
                found = list(walk(images, is_picture)), list(walk(masks, is_picture))
                dataset = _paired(part, split_called(ending[1:]) or split, found[0], images, found[1], masks)
                yield with_voc_files(dataset, folder)
            elif "bbox" not in ending:  # PolypGen ships previews with boxes drawn on them
                yield Dataset(part, [], [f"The folder {images} has no mask folder."])
    elif exports := coco_files(folder) or cvat_files(folder):
        for file in exports:
            part = name if len(exports) == 1 else f"{name}/{file.stem.removeprefix('instances_')}"
            yield from _within(split, [(read_coco if file.suffix.lower() == ".json" else read_cvat)(file, part)])
    elif any(_POLYP_FREE_FOLDER.fullmatch(part) for part in real.parts[-2:]):
        yield read_polyp_free(folder, name, split)
    elif files and len(mask_folders) == 1:
        masks = next(iter(mask_folders.values()))
        yield _paired(name, split, files, folder, list(walk(masks, is_picture)), masks)
    else:
        below = [
            dataset
            for sub in subfolders
            for dataset in _read(
                sub,
                prefix + sub.name,
                f"{prefix}{sub.name}/",
                split_called(sub.name) or split,
                seen | {real},
            )
        ]
        image_files, mask_files = separate(files)
        # A stray picture beside real datasets is not a dataset.
        if mask_files or (image_files and not any(dataset.samples for dataset in below)):
            yield _paired(name, split, image_files, folder, mask_files, folder)
        yield from below


def _within(split: Split | None, datasets: Iterable[Dataset]) -> Iterator[Dataset]:
    """Exports inside a folder that names a split. Tools call a lone subset "train", so the more held out wins."""
    for dataset in datasets:
        samples = [
            replace(each, split=max(filter(None, (each.split, split)), key=SPLITS.index, default=None))
            for each in dataset.samples
        ]
        yield replace(dataset, samples=samples)


def _by_ending(folders: list[Path], pattern: re.Pattern[str]) -> dict[str, Path]:
    return {match[1] or "": folder for folder in folders if (match := pattern.fullmatch(folder.name))}


def _paired(
    name: str, split: Split | None, images: list[Path], image_folder: Path, masks: list[Path], mask_folder: Path
) -> Dataset:
    pairs, problems = pair(images, image_folder, masks, mask_folder)
    samples = [sample_below(name, image.relative_to(image_folder), image, mask, split) for image, mask in pairs]
    return Dataset(name, samples, problems)
