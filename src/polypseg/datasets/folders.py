"""Recognising the folder layouts in which labelled frames come."""

import re
from collections.abc import Iterator
from pathlib import Path

from polypseg.datasets.pairing import pair, separate
from polypseg.datasets.samples import SPLIT_NAMES, Dataset, Sample, Split
from polypseg.files import visible_entries, walk
from polypseg.media.decoding import IMAGE_SUFFIXES

_IMAGE_FOLDER = re.compile(r"(?:images?|imgs?|originals?|frames?|polyps|jpegimages)([_ -].*)?", re.I)
_MASK_FOLDER = re.compile(r"(?:masks?|ground[_ -]?truths?|gts?|labels?|segmentationclass)([_ -].*)?", re.I)
_POLYP_FREE_FOLDER = re.compile(r"polyp[_ -]?free", re.I)


def read_folder(folder: Path, name: str, split: Split | None = None) -> Iterator[Dataset]:
    """The datasets at or below `folder`. Those below it are named by their relative path."""
    yield from _read(folder, name, "", split, frozenset())


def read_polyp_free(folder: Path, name: str, split: Split | None = None) -> Dataset:
    """Every image below `folder`, as a frame without a polyp."""
    samples = [_sample(name, folder, image, None, split) for image in walk(folder, IMAGE_SUFFIXES)]
    return Dataset(name, samples, [])


def _read(folder: Path, name: str, prefix: str, split: Split | None, seen: frozenset[Path]) -> Iterator[Dataset]:
    real = folder.resolve()
    if real in seen:
        return
    entries = visible_entries(folder)
    subfolders = [entry for entry in entries if entry.is_dir()]
    files = [entry for entry in entries if entry.suffix.lower() in IMAGE_SUFFIXES and not entry.is_dir()]
    image_folders, mask_folders = _by_ending(subfolders, _IMAGE_FOLDER), _by_ending(subfolders, _MASK_FOLDER)

    if image_folders and mask_folders:
        for ending, images in image_folders.items():
            masks = mask_folders.get(ending)
            if len(image_folders) == len(mask_folders) == 1:
                masks = next(iter(mask_folders.values()))
            part = name + ending if len(image_folders) > 1 else name
            if masks is not None:
                found = list(walk(images, IMAGE_SUFFIXES)), list(walk(masks, IMAGE_SUFFIXES))
                yield _paired(part, split, found[0], images, found[1], masks)
            elif "bbox" not in ending:  # PolypGen ships previews with boxes drawn on them
                yield Dataset(part, [], [f"The folder {images} has no mask folder."])
    elif any(_POLYP_FREE_FOLDER.fullmatch(part) for part in real.parts[-2:]):
        yield read_polyp_free(folder, name, split)
    elif files and len(mask_folders) == 1:
        masks = next(iter(mask_folders.values()))
        yield _paired(name, split, files, folder, list(walk(masks, IMAGE_SUFFIXES)), masks)
    else:
        below = [
            dataset
            for sub in subfolders
            for dataset in _read(
                sub,
                prefix + sub.name,
                f"{prefix}{sub.name}/",
                SPLIT_NAMES.get(sub.name.lower(), split),
                seen | {real},
            )
        ]
        image_files, mask_files = separate(files)
        # A stray picture beside real datasets is not a dataset.
        if mask_files or (image_files and not any(dataset.samples for dataset in below)):
            yield _paired(name, split, image_files, folder, mask_files, folder)
        yield from below


def _by_ending(folders: list[Path], pattern: re.Pattern[str]) -> dict[str, Path]:
    return {match[1] or "": folder for folder in folders if (match := pattern.fullmatch(folder.name))}


def _paired(
    name: str, split: Split | None, images: list[Path], image_folder: Path, masks: list[Path], mask_folder: Path
) -> Dataset:
    pairs, problems = pair(images, image_folder, masks, mask_folder)
    return Dataset(name, [_sample(name, image_folder, image, mask, split) for image, mask in pairs], problems)


def _sample(dataset: str, folder: Path, image: Path, mask: Path | None, split: Split | None) -> Sample:
    """A frame whose subfolders give its split and its group."""
    relative = image.relative_to(folder)
    parts = list(relative.parent.parts)
    if parts and parts[0].lower() in SPLIT_NAMES:
        split = SPLIT_NAMES[parts.pop(0).lower()]
    group = f"{dataset}/{parts[0]}" if parts else None
    return Sample(dataset, relative.as_posix(), image, mask, group, split)
