"""Matching masks to images by name, never by order."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

_MASK_ENDING = re.compile(r"[_ -](masks?|gt|seg|segmentation|label|corrected)$")
_COLONDB_MASK = re.compile(r"(^|/)p(?=\d+$)")
_COLONDB_CONTOUR = re.compile(r"cp\d+")


def name_key(path: Path, folder: Path) -> str:
    """A file's place below `folder` without its extension, the same however a system spells accents."""
    return unicodedata.normalize("NFC", path.relative_to(folder).with_suffix("").as_posix()).casefold()


def image_keys(mask_key: str) -> list[str]:
    """The image names that a mask's name can stand for, most literal first."""
    spellings = [mask_key, _MASK_ENDING.sub("", mask_key), _COLONDB_MASK.sub(r"\1", mask_key)]
    return list(dict.fromkeys([*spellings, mask_key.rpartition(".")[0] or mask_key]))


def separate(files: list[Path]) -> tuple[list[Path], list[Path]]:
    """Tell the images from the masks in a folder that holds both."""
    stems = Counter(file.stem.casefold() for file in files)
    images, masks = [], []
    for file in files:
        stem = file.stem.casefold()
        if _COLONDB_CONTOUR.fullmatch(stem) and stem[2:] in stems:
            continue
        marked = _MASK_ENDING.search(stem) or (_COLONDB_MASK.match(stem) and stem[1:] in stems)
        if marked or (stems[stem] > 1 and file.suffix.lower() == ".png"):
            masks.append(file)
        else:
            images.append(file)
    return images, masks


def pair(
    images: Iterable[Path], image_folder: Path, masks: Iterable[Path], mask_folder: Path
) -> tuple[list[tuple[Path, Path]], list[str]]:
    """(image, mask) pairs, and a sentence for each orphan or ambiguous name."""
    images_by_key: dict[str, list[Path]] = defaultdict(list)
    for image in images:
        images_by_key[name_key(image, image_folder)].append(image)

    problems = []
    masks_by_key: dict[str, list[Path]] = defaultdict(list)
    for mask in masks:
        key = next((key for key in image_keys(name_key(mask, mask_folder)) if key in images_by_key), None)
        if key is None:
            problems.append(f"The mask {mask} has no image.")
        else:
            masks_by_key[key].append(mask)

    pairs = []
    for key, same_name in images_by_key.items():
        matches = masks_by_key[key]
        if not matches:
            problems.extend(f"The image {image} has no mask." for image in same_name)
        elif len(same_name) > 1 or len(matches) > 1:
            problems.append(f"Ambiguous pair: {', '.join(map(str, same_name + matches))}.")
        else:
            pairs.append((same_name[0], matches[0]))
    return pairs, problems
