"""Datasets in COCO JSON, as CVAT and other labelling tools export and import them."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from polypseg.datasets.samples import SPLIT_NAMES, Dataset, sample_below
from polypseg.errors import UsageError, name_some
from polypseg.files import read_text, visible_entries
from polypseg.media.coco_masks import CocoMask, run_lengths

_POLYP = re.compile(r"pol[yi]p|adenom|lesion|hyperplas|serrat|neoplas", re.I)
_NOT_POLYP = re.compile(r"\b(no|not|non)[_ -]?pol[yi]p|free", re.I)


def coco_files(folder: Path) -> list[Path]:
    """The annotation files of an unpacked export."""
    files = visible_entries(folder / "annotations") if (folder / "annotations").is_dir() else []
    files = [file for file in files if file.name.startswith("instances") and file.suffix == ".json"]
    return files or [file for file in visible_entries(folder) if file.name.endswith("coco.json")]


def read_coco(path: Path, name: str) -> Dataset:
    """An image without a polyp annotation is polyp-free."""
    try:
        return _read(json.loads(read_text(path)), path, name)
    except json.JSONDecodeError as error:
        raise UsageError(f"{path} is not valid JSON: {error}.") from None
    except KeyError as error:
        raise UsageError(f"{path} is not a COCO file: {error} is missing.") from None
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise UsageError(f"{path} is not a COCO file: {error}.") from None


def _read(document: Any, path: Path, name: str) -> Dataset:
    subset = path.stem.removeprefix("instances_")
    split = SPLIT_NAMES.get(subset.lower())
    near, above = path.parent, path.parent.parent
    folders = [above / "images" / subset, near / "images", near, above / "images", above / subset, above]

    images = {str(image["id"]): image for image in document["images"]}
    problems = [] if len(images) == len(document["images"]) else [f"{path} gives two images one id."]
    is_polyp = _polyp_categories(document["categories"], path)
    shapes = defaultdict(list)
    for annotation in document["annotations"]:
        owner, category = str(annotation["image_id"]), str(annotation["category_id"])
        if owner not in images or category not in is_polyp:
            problems.append(f"{path}: annotation {annotation.get('id')} names an unknown image or category.")
        elif is_polyp[category]:
            shapes[owner].append(annotation.get("segmentation"))

    samples = []
    for key, image in images.items():
        relative = image["file_name"].replace("\\", "/")
        choices = [folder / relative for folder in folders] + [Path(image.get("path", relative))] * ("path" in image)
        file = next((choice for choice in choices if choice.is_file()), None)
        if file is None:
            problems.append(f"{path} lists {relative}, which is not beside it or in an images folder.")
        elif not all(shapes[key]):
            problems.append(f"{path}: a polyp in {relative} has a box but no outline.")
        else:
            mask = CocoMask(shapes[key], int(image["width"]), int(image["height"]), f"{relative} in {path}")
            samples.append(sample_below(name, Path(relative), file, mask, split))
    return Dataset(name, samples, problems)


def _polyp_categories(categories: list[Any], path: Path) -> dict[str, bool]:
    """A lone category is the polyp, whatever its name. Among several, the names decide."""
    names = {str(category["id"]): str(category["name"]) for category in categories}
    verdicts = {
        key: len(names) == 1 or bool(_POLYP.search(name) and not _NOT_POLYP.search(name)) for key, name in names.items()
    }
    if names and not any(verdicts.values()):
        raise UsageError(f'{path} has the categories {name_some(names.values())}. Put "polyp" in those that are.')
    return verdicts


def to_coco(frames: Iterable[tuple[str, np.ndarray, Path | None]]) -> str:
    """COCO JSON for (file name, boolean mask, where the image is), with one annotation per connected region."""
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for name, mask, path in frames:
        image = {"id": len(images) + 1, "file_name": name, "width": mask.shape[1], "height": mask.shape[0]}
        images.append(image | ({"path": str(path)} if path else {}))
        count, labels, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
        for label in range(1, count):
            *box, area = stats[label].tolist()
            annotations.append(
                {"id": len(annotations) + 1, "image_id": len(images), "category_id": 1, "bbox": box, "area": area}
                # CVAT reads run lengths as a mask only under `iscrowd`.
                | {"segmentation": run_lengths(labels == label), "iscrowd": 1}
            )
    return json.dumps(
        {
            "info": {"description": "Model-labelled by polypseg; review before use.", "version": "1"},
            "licenses": [],
            "categories": [{"id": 1, "name": "polyp", "supercategory": ""}],
            "images": images,
            "annotations": annotations,
        }
    )
