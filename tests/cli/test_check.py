import json

import cv2
from builders import blob, blob_dataset, save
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


def test_the_known_repeats_in_colondb(cli, real_data):
    tests = real_data / "TestDataset"
    shown = cli("check", tests / "CVC-ColonDB", tests / "CVC-300", "--against", tests / "CVC-ColonDB").out
    assert "380 pairs, 346 distinct" in shown
    assert "60 of 60 frames of CVC-300 are also in CVC-ColonDB" in shown
