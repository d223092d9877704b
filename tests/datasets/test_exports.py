"""YOLO and CVAT exports, and what supervision writes and reads."""

import numpy as np
import pytest
import supervision as sv
from builders import blob, dice, save

from polypseg.datasets.coco import to_coco
from polypseg.datasets.discovery import find_datasets, paired_samples
from polypseg.errors import PolypsegError
from polypseg.files import write_whole

IMAGE, MASK = blob(0, (256, 320))
SQUARE = "0 0.25 0.25 0.5 0.25 0.5 0.5 0.25 0.5"


def read(path, **options):
    return {sample.image.name: sample for sample in paired_samples(find_datasets([path], **options))}


@pytest.mark.parametrize("kind", ["yolo", "coco"])
def test_what_supervision_writes_is_read(tmp_path, kind):
    masks = MASK[None]
    polyp = sv.Detections(sv.mask_to_xyxy(masks).astype(float), masks, class_id=np.array([1]))
    frames = {str(save(tmp_path / "a.png", IMAGE)): polyp, str(save(tmp_path / "b.png", IMAGE)): sv.Detections.empty()}
    dataset, out = sv.DetectionDataset(["unused", "lesion"], list(frames), frames), tmp_path / "export"
    if kind == "yolo":
        dataset.as_yolo(str(out / "images"), str(out / "labels"), str(out / "data.yaml"))
    else:
        dataset.as_coco(str(out / "images"), str(out / "annotations.json"))
    found = read(out)
    assert dice(found["a.png"].load()[1], MASK) > 0.95 and not found["b.png"].load()[1].any()


def test_supervision_reads_the_prelabels(tmp_path):
    write_whole(tmp_path / "coco.json", to_coco([("a.png", MASK, save(tmp_path / "a.png", IMAGE))]))
    paths = str(tmp_path), str(tmp_path / "coco.json")
    ((_, _, found),) = sv.DetectionDataset.from_coco(*paths, force_masks=True, mask_rasterizer="pycocotools")
    assert np.array_equal(np.asarray(found.mask)[0], MASK)


def yolo_export(folder, place, settings, label=SQUARE):
    for split in ("train", "val", "test"):
        for name, text in ((split, f"{label}\r\n\r\n"), (f"{split}-empty", ""), (f"{split}-none", None)):
            save(folder / place.format(kind="images", split=split) / f"{name}.jpg", IMAGE)
            if text is not None:
                write_whole(folder / place.format(kind="labels", split=split) / f"{name}.txt", text)
        listed = (f"data/{path.relative_to(folder).as_posix()}\n" for path in folder.rglob(f"{split}*.jpg"))
        write_whole(folder / f"{split}.txt", "".join(listed))
    if settings:
        entries = "".join(f"{split}: {settings.format(split)}\r\n" for split in ("train", "val", "test"))
        write_whole(folder / "data.yaml", f"path: C:\\elsewhere\r\n{entries}names:\r\n  0: polyp\r\n  1: cap\r\n")
    return folder


@pytest.mark.parametrize(
    ("place", "settings"),
    [
        ("{kind}/{split}", "images/{}"),
        ("{kind}/{split}", "/another/machine/images/{}"),
        ("{kind}/{split}", "{}.txt"),
        ("{kind}/{split}", None),
        ("{split}/{kind}", "../{}/images"),
        ("{split}/{kind}", None),
    ],
)
def test_each_yolo_layout_gives_its_frames_and_splits(tmp_path, place, settings):
    found = read(yolo_export(tmp_path, place, settings))
    assert {name: (each.split, each.load()[1].sum()) for name, each in found.items()} == {
        f"{name}{ending}.jpg": (split, 0 if ending else 64 * 80)
        for name, split in (("train", "train"), ("val", "validation"), ("test", "test"))
        for ending in ("", "-empty", "-none")
    }


@pytest.mark.parametrize(
    ("label", "message"),
    [
        ("0 0.5 0.5 0.2 0.2", "line 1 of .* a box but no outline"),
        ("0 10 10 50 10 50 50", "line 1 of .* from 0 to 1"),
        ("7" + SQUARE[1:], "line 1: '7' is not the number of a class"),
        (f"{SQUARE}\n1{SQUARE[1:]}", r"polyp \(3\), cap \(3\)"),
    ],
)
def test_yolo_faults_are_named(tmp_path, label, message):
    with pytest.raises(PolypsegError, match=message):
        read(yolo_export(tmp_path, "{kind}/{split}", "images/{}", label))["train.jpg"].load()


def test_a_yolo_label_without_its_image_is_named(tmp_path):
    (yolo_export(tmp_path, "{kind}/{split}", "images/{}") / "images/val/val.jpg").unlink()
    with pytest.raises(PolypsegError, match=r"val\.txt has no image"):
        read(tmp_path)


def test_split_draws_the_masks_that_a_list_needs(cli, tmp_path):
    for seed, path in enumerate(yolo_export(tmp_path / "data", "{kind}/{split}", "images/{}").rglob("*.jpg")):
        save(path, blob(seed, (256, 320))[0])
    cli("split", "data", "--out", "a.csv")
    assert read(tmp_path / "a.csv")["val.jpg"].load()[1].sum() == 64 * 80


def cvat_export(folder, shapes):
    save(folder / "images/Test/p1/a.png", IMAGE)
    image = f'<image id="0" name="p1/a.png" subset="Test" width="320" height="256">{shapes}</image>'
    write_whole(folder / "annotations.xml", f'<?xml version="1.0"?>\n<annotations><meta/>{image}</annotations>')
    return folder


@pytest.mark.parametrize(
    ("shape", "area", "inside"),
    [
        ('<polygon label="polyp" points="10.0,20.0;40.0,20.0;40.0,30.0;10.0,30.0"/>', 300, (25, 35)),
        ('<mask label="polyp" rle="1, 2, 3" left="10" top="20" width="3" height="2"/>', 2, (20, 12)),
        ('<ellipse label="polyp" cx="100" cy="100" rx="50" ry="10" rotation="45"/>', 1571, (130, 130)),
    ],
)
def test_each_of_cvats_shapes_is_drawn(tmp_path, shape, area, inside):
    sample = read(cvat_export(tmp_path, shape + '<box label="snare"/><tag label="blurred"/>'))["a.png"]
    assert sample.load()[1].sum() == pytest.approx(area, rel=0.01) and sample.load()[1][inside]
    assert sample.split == "test" and sample.group.endswith("p1")


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ('<box label="polyp"/>', "a box but no outline"),
        ('<tag label="polyp"/>', "tagged as a polyp"),
        ('</image><track label="polyp"/><image>', "CVAT for images"),
        ("<polygon", "not valid XML"),
    ],
)
def test_cvat_faults_are_named(tmp_path, shapes, message):
    with pytest.raises(PolypsegError, match=message):
        read(cvat_export(tmp_path, shapes))


def test_cvats_mask_pictures_follow_their_label_map_and_image_sets(tmp_path):
    colours = np.zeros_like(IMAGE)
    colours[MASK], colours[:9] = (90, 20, 20), (0, 255, 255)
    save(tmp_path / "JPEGImages/a.jpg", IMAGE)
    save(tmp_path / "SegmentationClass/a.png", colours)
    write_whole(tmp_path / "labelmap.txt", "# label:color_rgb\nbackground:0,0,0::\npolyp:90,20,20::\nsnare:0,255,255::")
    write_whole(tmp_path / "ImageSets/Segmentation/val.txt", "a\n")
    sample = read(tmp_path)["a.jpg"]
    assert np.array_equal(sample.load()[1], colours[..., 0] == 90) and sample.split == "validation"
