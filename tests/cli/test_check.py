import json

import cv2
from builders import TINY_RECIPE, blob, blob_dataset, save
from PIL import Image


def test_every_kind_of_fault_is_reported_and_nothing_changes(cli, tmp_path):
    data = blob_dataset(tmp_path / "data", 8)
    image, mask = blob(0)
    save(data / "images/orphan.png", image)
    save(data / "images/1.png", image)
    save(data / "masks/2.png", mask[:9])
    save(data / "masks/3.png", mask & False)
    (data / "images/4.png").write_bytes(b"")
    before = {path: path.read_bytes() for path in data.rglob("*.png")}

    shown = cli("check", "data", "--json", "r.json", "--sheet", "sheet.jpg", status=1).out
    report = json.loads((tmp_path / "r.json").read_text())
    assert "6 pairs, 5 distinct, 1 empty mask" in shown
    assert all(name in shown for name in ("orphan.png has no mask", "2.png is 80×9", "4.png: the file is empty"))
    assert report["exact_duplicates"] == [["data/0.png", "data/1.png"]]
    assert report["datasets"]["data"]["polyp_sizes"] == {"small": 0, "medium": 0, "large": 5}
    assert Image.open(tmp_path / "sheet.jpg").width == 1200
    assert before == {path: path.read_bytes() for path in data.rglob("*") if path.is_file()}


def test_a_resized_recompressed_copy_is_found_in_other_data(cli, tmp_path):
    blob_dataset(tmp_path / "ours", 6)
    theirs = blob_dataset(tmp_path / "theirs", 6, first=5)
    image, mask = (cv2.resize(each.astype("uint8"), (120, 96)) for each in blob(2))
    save(theirs / "images/copy.jpg", (image * 0.9).astype("uint8"), quality=70)
    save(theirs / "masks/copy.png", mask)
    assert (
        "2 of 6 frames of ours are also in theirs: 1 exact and 1 near"
        in cli("check", "ours", "--against", "theirs").out
    )


def test_a_group_on_two_sides_is_a_problem(cli, tmp_path):
    blob_dataset(tmp_path, 2)
    (tmp_path / "a.csv").write_text("image,mask,group,split\nimages/0.png,,p,train\nimages/1.png,,p,test\n")
    assert "group p has frames in test and train" in cli("check", "a.csv", status=1).out


def test_a_near_duplicate_on_two_sides_stops_every_command_until_split_mends_it(cli, tmp_path):
    (tmp_path / "tiny.toml").write_text(TINY_RECIPE)
    for first, name in enumerate(("train", "val", "test")):
        blob_dataset(tmp_path / "data" / name, 4, first=10 * first)
    for name, seed in (("val", 0), ("test", 1)):
        save(tmp_path / f"data/{name}/images/copy.jpg", blob(seed)[0])
        save(tmp_path / f"data/{name}/masks/copy.png", blob(seed)[1])
    assert cli("check", "data", status=1).out.count("Problem: Near duplicates") == 2
    assert "train/0.png, val/copy.jpg" in cli("train", "tiny.toml", "--data", "data", "--out", "run", status=1).err
    assert "test/copy.jpg" in cli("evaluate", "data", "--model", "fast", status=1).err
    assert "2 train, 6 validation and 6 test" in cli("split", "data", "--out", "a.csv").err
    cli("check", "a.csv")


def test_a_patients_folder_in_two_splits_is_one_group(cli, tmp_path):
    (tmp_path / "tiny.toml").write_text(TINY_RECIPE)
    for seed, place in enumerate(("train/{}/P1", "train/{}/p2", "test/{}/p1")):
        for kind, pixels in zip(("images", "masks"), blob(seed), strict=True):
            save(tmp_path / "data" / place.format(kind) / "0.png", pixels)
    assert "group data/p1" in cli("train", "tiny.toml", "--data", "data", "--out", "run", status=1).err


def test_an_inverted_mask_stops_training_and_scoring_unless_its_value_is_named(cli, tmp_path):
    blob_dataset(tmp_path / "data", 2)
    for seed in range(2):
        save(tmp_path / f"data/masks/{seed}.png", ~blob(seed)[1])
        save(tmp_path / f"maps/{seed}.png", blob(seed)[1])
    assert "look inverted" in cli("check", "data", status=1).out
    assert "look inverted" in cli("evaluate", "data", "--predictions", "maps", status=1).err
    assert " 1.000 " in cli("evaluate", "data", "--predictions", "maps", "--classes", "0").out


def test_the_known_repeats_in_colondb(cli, real_data):
    tests = real_data / "TestDataset"
    shown = cli("check", tests / "CVC-ColonDB", tests / "CVC-300", "--against", tests / "CVC-ColonDB").out
    assert "380 pairs, 346 distinct" in shown
    assert "60 of 60 frames of CVC-300 are also in CVC-ColonDB" in shown
