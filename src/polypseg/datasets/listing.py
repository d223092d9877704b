"""A dataset as a CSV file with the columns image, mask, group and split."""

import os
from collections.abc import Sequence
from pathlib import Path

from polypseg.datasets.groups import GROUP_HEADINGS
from polypseg.datasets.samples import SPLIT_NAMES, Dataset, Sample
from polypseg.datasets.spreadsheets import read_rows, to_csv
from polypseg.errors import UsageError
from polypseg.files import absolute, write_whole

_COLUMNS = {
    "image": ("image", "images", "image_path"),
    "mask": ("mask", "masks", "mask_path"),
    "group": GROUP_HEADINGS,
    "split": ("split", "subset"),
}


def read_listing(path: Path) -> Dataset:
    """Paths are relative to the file. An empty mask cell declares a polyp-free frame."""
    samples: dict[Path, Sample] = {}
    problems = []
    for line, row in read_rows(path, _COLUMNS, required=2):
        name = row["image"].replace("\\", "/")
        image = absolute(path.parent / name)
        mask = absolute(path.parent / row["mask"].replace("\\", "/")) if row["mask"] else None
        split = SPLIT_NAMES.get(row["split"].lower())
        if not image.is_file():
            problems.append(f"{path}, line {line}: there is no image {row['image']!r}.")
        elif mask and not mask.is_file():
            problems.append(f"{path}, line {line}: there is no mask {row['mask']!r}.")
        elif row["split"] and not split:
            problems.append(f"{path}, line {line}: the split is train, validation or test, not {row['split']!r}.")
        elif image in samples:
            problems.append(f"{path}, line {line}: {name} is listed twice.")
        else:
            samples[image] = Sample(path.stem, name, image, mask, row["group"].casefold() or None, split)
    return Dataset(path.stem, list(samples.values()), problems)


def write_listing(path: Path, samples: Sequence[Sample]) -> None:
    rows: list[Sequence[object]] = [list(_COLUMNS)]
    for sample in samples:
        if not isinstance(sample.mask, Path | None):
            raise UsageError("A CSV lists mask files, and COCO data has none.")
        files = (
            Path(os.path.relpath(file, path.parent)).as_posix() if file else "" for file in (sample.image, sample.mask)
        )
        rows.append([*files, sample.group, sample.split])
    write_whole(path, to_csv(rows))
