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
from polypseg.files import write_whole
from polypseg.media.shapes import draw_polygons, unpack_runs

IMAGE, MASK = blob(0)


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=12)))
def test_masks_come_back_identical_and_pycocotools_agrees(mask):
    reference = COCO()
    reference.dataset = json.loads(to_coco([("a.png", mask, None)]))
    reference.createIndex()
    annotations = reference.dataset["annotations"]
    ours = [draw_polygons(each["segmentation"], *mask.shape) for each in annotations]
    assert np.array_equal(sum(ours, 0 * mask), mask) and not any(each["iscrowd"] for each in annotations)
    assert np.array_equal(sum((reference.annToMask(each) for each in annotations), 0 * mask), mask)
    for each in annotations:
        assert coco.toBbox(reference.annToRLE(each)).tolist() == each["bbox"]


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=40)))
def test_compressed_runs_unpack_as_pycocotools_packs_them(mask):
    counts = unpack_runs(coco.encode(np.asfortranarray(mask))["counts"].decode())
    assert np.array_equal(np.repeat(np.arange(len(counts)) % 2, counts), mask.ravel("F"))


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


def with_classes(first, second, unused="nothing"):
    """The first frame's outline has the class `first`, and the second gets one of the class `second`."""

    def change(document):
        document["categories"] = [{"id": n, "name": name} for n, name in enumerate([unused, first, second])]
        document["annotations"].append(document["annotations"][0] | {"image_id": 2, "category_id": 2})

    return change


@pytest.mark.parametrize(
    ("change", "asked", "expected"),
    [
        (with_classes("Polyp", "snare"), [], [True, False]),
        (with_classes("0", "0", unused="polyps"), [], [True, True]),
        (with_classes("adenoma", "SSL"), ["Adenoma, ssl"], [True, True]),
        (with_classes("no lesion", "lesion, flat"), ["lesion, flat"], [False, True]),
    ],
)
def test_the_polyps_are_the_only_class_in_use_or_those_named(tmp_path, change, asked, expected):
    samples = paired_samples(find_datasets([cvat_export(tmp_path, change)], classes=asked))
    assert [sample.load()[1].any() for sample in samples] == expected


@pytest.mark.parametrize("names", [("adenoma", "cancer"), ("polyp", "no lesion"), ("polyp", "polypectomy snare")])
def test_unclear_classes_are_listed_not_guessed(cli, tmp_path, names):
    cvat_export(tmp_path / "data", with_classes(*names))
    assert "{} (1), {} (1). Say which are polyps with --classes".format(*names) in cli("check", "data", status=2).err
    assert "does not have" in cli("check", "data", "--classes", "polip", status=2).err
    assert "1 empty mask" in cli("check", "data", "--classes", names[0]).out


@pytest.mark.parametrize(
    ("file", "listed", "image"),
    [
        ("{}/_annotations.coco.json", "a.png", "{}/a.png"),
        ("annotations/instances_{}2017.json", "a.png", "{}2017/a.png"),
        ("annotations/instances_{}.json", "a.png", "images/{}/a.png"),
        ("annotations/{}.json", "a.png", "{}/a.png"),
        ("{}/result.json", "..\\..\\label-studio\\media\\upload\\4\\a.png", "{}/images/a.png"),
        ("{}/annotations/instances_default.json", "/other/machine/a.png", "{}/images/default/a.png"),
    ],
)
def test_each_tools_layout_gives_its_images_and_splits(tmp_path, file, listed, image):
    expected = set()
    for name, split in (("train", "train"), ("valid", "validation"), ("Test", "test")):
        expected.add((save(tmp_path / image.format(name), IMAGE), split))
        write_whole(tmp_path / file.format(name), to_coco([(listed, MASK, None)]))
    for paths in ([tmp_path], sorted(tmp_path.rglob("*.json"))):
        assert {(each.image, each.split) for each in paired_samples(find_datasets(paths))} == expected


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (with_shape([]), "a box but no outline"),
        (with_shape([[1, 2, 3, 4]]), "three points"),
        (with_shape({"size": [64, 80], "counts": [5, 5]}), "add up"),
        (lambda document: document["images"][0].update(file_name="gone.png"), "gone.png"),
        (lambda document: document["annotations"][0].update(image_id=9), "unknown image"),
        (with_shape({"size": [64, 80], "counts": "X1X1"}), "annotation 1 in .*add up"),
        (lambda document: document["images"][1].update(file_name="elsewhere/a.png"), "both lead to"),
        (lambda document: document["images"][0].update(width=float("inf")), "the width of a.png is Infinity"),
        (lambda document: document["images"][0].update(width=float("nan")), "the width of a.png is NaN"),
        (lambda document: document["images"][1].update(height="n/a"), 'the height of b.png is "n/a"'),
        (lambda document: document["images"][1].update(height=None), "the height of b.png is null"),
        (lambda document: document.pop("images"), "not a COCO file"),
    ],
)
def test_faults_are_named(tmp_path, change, message):
    with pytest.raises(PolypsegError, match=message):
        masks_of(cvat_export(tmp_path, change))
