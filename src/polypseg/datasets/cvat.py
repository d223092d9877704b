"""Datasets in CVAT's own XML, exported as "CVAT for images"."""

from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from polypseg.datasets.exports import ListedImage, dataset_of_export
from polypseg.datasets.outlines import Outlines, Shape
from polypseg.datasets.samples import Dataset
from polypseg.errors import UsageError
from polypseg.files import visible_entries
from polypseg.media.shapes import draw_polygons, draw_runs, ellipse_polygon

_OUTLINED = {"polygon", "mask", "ellipse"}


def cvat_files(folder: Path) -> list[Path]:
    """The annotation files of an unpacked export. Pascal VOC's XML files have another root."""
    files = (file for file in visible_entries(folder) if file.suffix.lower() == ".xml" and file.is_file())
    return [file for file in files if b"<annotations" in file.read_bytes()]


def read_cvat(path: Path, name: str) -> Dataset:
    """An image without a shape is polyp-free."""
    try:
        root = ElementTree.parse(path).getroot()
        if root.find("track") is not None:
            raise UsageError(f'{path} holds tracks. Export it again as "CVAT for images".')
        listed = [_listed(image, path) for image in root.iterfind("image")]
    except ElementTree.ParseError as error:
        raise UsageError(f"{path} is not valid XML: {error}.") from None
    except (KeyError, ValueError) as error:
        raise UsageError(f"{path} is not a CVAT export: {error} is missing or wrong.") from None
    classes = [label.text or "" for label in root.iterfind("meta//labels/label/name")]
    return dataset_of_export(path, name, listed, classes, [])


def _listed(image: ElementTree.Element, path: Path) -> ListedImage:
    origin = f"{image.attrib['name']} in {path}"
    shapes = [
        Shape(
            element.attrib["label"],
            f"{element.tag} of {origin}",
            partial(_draw, element.tag, element.attrib) if element.tag in _OUTLINED else None,
        )
        for element in image
        if element.tag != "tag"
    ]
    tags = tuple(tag.attrib["label"] for tag in image.iterfind("tag"))
    size = (int(image.attrib["height"]), int(image.attrib["width"])) if image.get("width") else None
    return ListedImage(image.attrib["name"], Outlines("CVAT", origin, shapes, size, tags), image.get("subset", ""))


def _draw(kind: str, fields: dict[str, str], height: int, width: int) -> np.ndarray:
    if kind == "polygon":
        return draw_polygons([[float(each) for each in fields["points"].replace(";", ",").split(",")]], height, width)
    if kind == "ellipse":
        x, y, across, down = (float(fields[key]) for key in ("cx", "cy", "rx", "ry"))
        return draw_polygons([ellipse_polygon(x, y, across, down, float(fields.get("rotation", 0)))], height, width)
    left, top, across, down = (int(float(fields[key])) for key in ("left", "top", "width", "height"))
    if min(left, top) < 0 or left + across > width or top + down > height:
        raise ValueError("it reaches outside the image")
    mask = np.zeros((height, width), bool)
    mask[top : top + down, left : left + across] = draw_runs([int(n) for n in fields["rle"].split(",")], down, across)
    return mask
