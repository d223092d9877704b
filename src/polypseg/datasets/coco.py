"""Datasets in COCO JSON, as CVAT, Roboflow, Label Studio and others export and import them."""

import json
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from polypseg.datasets.exports import ListedImage, dataset_of_export
from polypseg.datasets.outlines import Outlines, Shape
from polypseg.datasets.samples import Dataset
from polypseg.errors import UsageError
from polypseg.files import read_text, visible_entries
from polypseg.media.shapes import draw_polygons, draw_runs, exact_polygon, unpack_runs


def coco_files(folder: Path) -> list[Path]:
    """The annotation files of an unpacked export."""
    for place in (folder / "annotations", folder):
        files = [file for file in visible_entries(place) if file.suffix.lower() == ".json"] if place.is_dir() else []
        # Exports also hold files for captions and key points, which list the same images.
        named = [file for file in files if file.name.startswith("instances") or file.name.endswith("coco.json")]
        if found := named or list(filter(_looks_like_coco, files)):
            return found
    return []


def _looks_like_coco(file: Path) -> bool:
    content = file.read_bytes()
    return b'"categories"' in content and b'"images"' in content


def read_coco(path: Path, name: str) -> Dataset:
    """An image without an annotation is polyp-free."""
    try:
        return _read(json.loads(read_text(path)), path, name)
    except json.JSONDecodeError as error:
        raise UsageError(f"{path} is not valid JSON: {error}.") from None
    except KeyError as error:
        raise UsageError(f"{path} is not a COCO file: {error} is missing.") from None
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise UsageError(f"{path} is not a COCO file: {error}.") from None


def _read(document: Any, path: Path, name: str) -> Dataset:
    if not isinstance(document, dict):
        raise ValueError("it should be one object, with images, annotations and categories")
    images = {_id(image["id"]): image for image in document["images"]}
    problems = [] if len(images) == len(document["images"]) else [f"{path} gives two images one id."]
    classes = {_id(category["id"]): str(category["name"]) for category in document["categories"]}
    shapes = defaultdict(list)
    for annotation in document["annotations"]:
        origin = f"annotation {annotation.get('id')} in {path}"
        owner, category = _id(annotation["image_id"]), _id(annotation["category_id"])
        if owner in images and category in classes:
            segmentation = annotation.get("segmentation")
            shapes[owner].append(
                Shape(classes[category], origin, partial(_draw, segmentation) if segmentation else None)
            )
        else:
            problems.append(f"The {origin} names an unknown image or category.")

    listed = []
    for key, image in images.items():
        size = _side(image, "height"), _side(image, "width")
        outlines = Outlines("COCO", f"{image['file_name']} in {path}", shapes[key], size)
        listed.append(ListedImage(image["file_name"], outlines, source=image.get("path") or ""))
    return dataset_of_export(path, name, listed, list(classes.values()), problems)


def _id(value: object) -> str:
    """The same for 1, 1.0 and "1"."""
    return str(value).strip().removesuffix(".0")


def _side(image: dict[str, Any], key: str) -> int:
    try:
        return int(image[key])
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"the {key} of {image['file_name']} is {json.dumps(image[key])}, not a pixel count") from None


def _draw(segmentation: Any, height: int, width: int) -> np.ndarray:
    if isinstance(segmentation, list):
        return draw_polygons(segmentation if isinstance(segmentation[0], list) else [segmentation], height, width)
    if list(map(int, segmentation["size"])) != [height, width]:
        raise ValueError(f"its run lengths are for size {segmentation['size']}, not {[height, width]}")
    counts = segmentation["counts"]
    # COCO's runs go down the columns.
    return draw_runs(unpack_runs(counts) if isinstance(counts, str) else list(map(int, counts)), width, height).T


def to_coco(frames: Iterable[tuple[str, np.ndarray, Path | None]]) -> str:
    """COCO JSON for (file name, boolean mask, where the image is), with one annotation per connected region."""
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for name, mask, path in frames:
        image = {"id": len(images) + 1, "file_name": name, "width": mask.shape[1], "height": mask.shape[0]}
        images.append(image | ({"path": str(path)} if path else {}))
        count, labels, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
        for label in range(1, count):
            x, y, width, height, area = stats[label].tolist()
            # Many trainers drop run lengths and crowds, and every one reads polygons.
            polygon = np.add(exact_polygon(labels[y : y + height, x : x + width] == label), (x, y))
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": len(images),
                    "category_id": 1,
                    "bbox": [x, y, width, height],
                    "area": area,
                    "segmentation": [polygon.ravel().tolist()],
                    "iscrowd": 0,
                }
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
