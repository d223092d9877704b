"""A dataset as a CSV file with the columns image, mask, group and split."""

import os
from collections.abc import Sequence
from pathlib import Path

from polypseg.datasets.groups import GROUP_HEADINGS
from polypseg.datasets.samples import Dataset, Sample, plain
from polypseg.datasets.split_names import split_called
from polypseg.datasets.spreadsheets import read_rows
from polypseg.files import absolute, write_whole
from polypseg.media.images import encode_png
from polypseg.tables import to_csv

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
        split = split_called(row["split"])
        if not image.is_file():
            problems.append(f"{path}, line {line}: there is no image {row['image']!r}.")
        elif mask and not mask.is_file():
            problems.append(f"{path}, line {line}: there is no mask {row['mask']!r}.")
        elif row["split"] and not split:
            problems.append(f"{path}, line {line}: the split is train, validation or test, not {row['split']!r}.")
        elif image in samples:
            problems.append(f"{path}, line {line}: {name} is listed twice.")
        else:
            samples[image] = Sample(path.stem, name, image, mask, plain(row["group"]) or None, split)
    return Dataset(path.stem, list(samples.values()), problems)


def write_listing(path: Path, samples: Sequence[Sample]) -> None:
    """Labels that are not plain mask files are drawn into a folder beside the list."""
    rows: list[Sequence[object]] = [list(_COLUMNS)]
    for number, sample in enumerate(samples, 1):
        mask = sample.mask
        if not isinstance(mask, Path | None) or (mask and sample.polyp_values):
            mask = drawn_masks_folder(path) / f"{number}-{sample.image.stem[:100]}.png"
            write_whole(mask, encode_png(sample.load()[1]))
        files = (_as_seen_from(path.parent, file) if file else "" for file in (sample.image, mask))
        rows.append([*files, sample.group, sample.split])
    write_whole(path, to_csv(rows))


def _as_seen_from(folder: Path, file: Path) -> str:
    same_drive = absolute(folder).drive == absolute(file).drive
    return Path(os.path.relpath(file, folder) if same_drive else file).as_posix()


def drawn_masks_folder(listing: Path) -> Path:
    return listing.with_name(f"{listing.stem}-masks")
