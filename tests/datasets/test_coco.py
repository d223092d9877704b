import json

import numpy as np
import pytest
from builders import blob, save
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from pycocotools import mask as coco
from pycocotools.coco import COCO

from polypseg.datasets.coco import to_coco
from polypseg.datasets.discovery import find_datasets, paired_samples
from polypseg.errors import PolypsegError
from polypseg.media.coco_masks import CocoMask

IMAGE, MASK = blob(0)


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=12)))
def test_masks_come_back_identical_and_pycocotools_agrees(mask):
    reference = COCO()
    reference.dataset = json.loads(to_coco([("a.png", mask, None)]))
    reference.createIndex()
    annotations = reference.dataset["annotations"]
    ours = CocoMask([each["segmentation"] for each in annotations], *mask.shape[::-1], "a")
    assert np.array_equal(ours.decode(), mask)
    assert np.array_equal(sum((reference.annToMask(each) for each in annotations), 0 * mask), mask)
    for each in annotations:
        assert coco.toBbox(reference.annToRLE(each)).tolist() == each["bbox"]


def cvat_export(folder, change=lambda document: None):
    document = json.loads(to_coco([("a.png", MASK, None), ("b.png", MASK & False, None)]))
    change(document)
    for name in ("a.png", "b.png"):
        save(folder / "images/default" / name, IMAGE)
    (folder / "annotations").mkdir()
    (folder / "annotations/instances_default.json").write_text(json.dumps(document), encoding="utf-8-sig")
    return folder


def masks_of(path):
    return [sample.load()[1] for sample in paired_samples(find_datasets([path]))]


def with_shape(segmentation):
    return lambda document: document["annotations"][0].update(segmentation=segmentation)


def test_a_cvat_export_reads_as_a_folder_or_a_file(tmp_path):
    for path in (cvat_export(tmp_path), tmp_path / "annotations/instances_default.json"):
        assert np.array_equal(masks_of(path), [MASK, MASK & False])


def test_polygons_and_compressed_runs_are_read(tmp_path):
    packed = coco.encode(np.asfortranarray(MASK))
    assert masks_of(cvat_export(tmp_path / "a", with_shape([[10, 10, 30, 10, 30, 20, 10, 20]])))[0].sum() == 200
    assert np.array_equal(
        masks_of(cvat_export(tmp_path / "b", with_shape(packed | {"counts": packed["counts"].decode()})))[0], MASK
    )


def test_other_categories_are_not_polyps(tmp_path):
    def add_instrument(document):
        document["categories"].append({"id": 2, "name": "snare"})
        document["annotations"].append(document["annotations"][0] | {"image_id": 2, "category_id": 2})

    assert not masks_of(cvat_export(tmp_path, add_instrument))[1].any()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (with_shape([]), "a box but no outline"),
        (with_shape([[1, 2, 3, 4]]), "three points"),
        (with_shape({"size": [64, 80], "counts": [5, 5]}), "add up"),
        (lambda document: document["images"][0].update(file_name="gone.png"), "gone.png"),
        (lambda document: document["annotations"][0].update(image_id=9), "unknown image"),
        (lambda document: document.update(categories=[{"id": n, "name": f"class {n}"} for n in (1, 2)]), "class 1"),
        (lambda document: document["images"][0].update(width=float("inf")), "not a COCO file"),
        (lambda document: document.pop("images"), "not a COCO file"),
    ],
)
def test_faults_are_named(tmp_path, change, message):
    with pytest.raises(PolypsegError, match=message):
        masks_of(cvat_export(tmp_path, change))
