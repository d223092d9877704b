import csv
import io
import json
import shutil

import cv2
import numpy as np
import pytest
from builders import blob, blob_dataset, dice, save
from PIL import Image


@pytest.fixture
def data(tmp_path):
    """Two datasets, with perfect maps and maps that are shifted. Frames 0 and 1 of `a` are polyp-free."""
    for name in ("a", "=b_&|<i>"):
        blob_dataset(tmp_path / "data" / name, 6)
        for seed in range(6):
            save(tmp_path / "perfect" / name / f"{seed}.png", blob(seed)[1])
            save(tmp_path / "shifted" / name / f"{seed}.png", np.roll(blob(seed)[1], seed + 1, axis=0))
    for path in ("data/a/masks/0.png", "data/a/masks/1.png", "perfect/a/0.png", "shifted/a/0.png"):
        save(tmp_path / path, blob(0)[1] & False)
    return tmp_path


def scores(cli, folder, *words, name="r.json"):
    cli("evaluate", *words, "--json", name)
    return json.loads((folder / name).read_text())


def test_clean_frames_are_counted_apart(cli, data):
    result = scores(cli, data, "data", "--predictions", "shifted", "--report", "r.html")
    a = result["datasets"]["a"]
    expected = np.mean([dice(blob(seed)[1], np.roll(blob(seed)[1], seed + 1, axis=0)) for seed in range(2, 6)])
    assert result["protocol"] == "standard"
    assert (a["images"], a["with_polyp"], a["polyp_free"], a["false_alarm_rate"], len(a["rows"])) == (6, 4, 2, 0.5, 6)
    assert a["intervals"]["dice"][0] < a["dice"] == pytest.approx(expected) and a["dice"] < a["intervals"]["dice"][1]
    assert a["recall_by_size"]["large"] == {"polyps": 4, "recall": 1}
    page = (data / "r.html").read_text()
    assert page.count("data:image/jpeg") == 11 and "<i>" not in page and "://" not in page


def test_zero_one_masks_and_other_sizes_are_read(cli, data):
    for seed in range(2, 6):
        save(data / f"ones/{seed}_mask.png", np.kron(blob(seed)[1], np.ones((2, 2))).astype(np.uint8))
    for seed in (0, 1):
        save(data / f"ones/{seed}.png", np.zeros((5, 5), np.uint8))
    assert scores(cli, data, "data/a", "--predictions", "ones")["datasets"]["a"]["dice"] == 1


@pytest.mark.parametrize(
    ("draw", "expected"),
    [
        (lambda mask, _: mask.astype(np.uint16), 1),
        (lambda mask, _: mask * np.uint16(255), 1),
        (lambda mask, seed: mask * np.uint8(seed + 1), 1),
        (lambda mask, seed: mask * np.uint16(1000 + seed), 1),
        (lambda mask, _: mask * np.uint16(65535), 1),
        (lambda mask, _: cv2.blur(mask * np.uint8(9), (15, 15)), 0),
    ],
)
def test_label_numbers_are_told_from_faint_probabilities(cli, tmp_path, draw, expected):
    blob_dataset(tmp_path / "set", 3)
    for seed in range(3):
        save(tmp_path / f"maps/{seed}.png", draw(blob(seed)[1], seed))
    assert scores(cli, tmp_path, "set", "--predictions", "maps")["datasets"]["set"]["dice"] == expected


def test_a_missing_prediction_is_an_error(cli, data):
    (data / "perfect/a/3.png").unlink()
    assert (
        "no prediction for 3.png"
        in cli("evaluate", "data", "--predictions", "perfect", "--json", "r.json", status=1).err
    )
    assert "a" not in json.loads((data / "r.json").read_text())["datasets"]
    shutil.rmtree(data / "perfect/a")
    assert "a has no predictions" in cli("evaluate", "data", "--predictions", "perfect", status=1).err


def test_a_model_is_scored_on_what_predict_writes(cli, tmp_path, scenes):
    for number, (image, truth) in enumerate(scenes[:3]):
        save(tmp_path / f"set/images/{number}.png", image)
        save(tmp_path / f"set/masks/{number}.png", truth)
    save(tmp_path / "clean/0.png", scenes[3][0])
    cli("predict", "set/images", "--model", "fast", "--out", "out")
    written = np.mean(
        [dice(np.asarray(Image.open(tmp_path / f"out/masks/{n}.png")) > 0, scenes[n][1]) for n in range(3)]
    )
    direct = scores(cli, tmp_path, "set", "--polyp-free", "clean", "--model", "fast")["datasets"]
    assert direct["set"]["dice"] == pytest.approx(written)
    assert (direct["clean"]["dice"], direct["clean"]["false_alarm_rate"]) == (None, 0)
    assert scores(cli, tmp_path, "set", "--predictions", "out")["datasets"]["set"]["dice"] == pytest.approx(written)


def test_only_test_frames_are_scored_unless_asked(cli, data):
    (data / "l.csv").write_text(
        "image,mask,split\ndata/a/images/2.png,data/a/masks/2.png,train\ndata/a/images/3.png,data/a/masks/3.png,test\n"
    )
    for words, count in (((), 1), (("--split", "all"), 2)):
        assert scores(cli, data, "l.csv", "--predictions", "perfect/a", *words)["datasets"]["l"]["images"] == count
    cli("evaluate", "l.csv", "--predictions", "perfect/a", "--json", "l.csv", status=2)


def test_compare_gives_paired_differences_in_every_format(cli, data):
    worse = scores(cli, data, "data", "--predictions", "shifted", name="old.json")["datasets"]["a"]["dice"]
    scores(cli, data, "data", "--predictions", "perfect", name="new.json")
    rows = list(csv.reader(io.StringIO(cli("compare", "old.json", "new.json", "--format", "csv").out)))
    assert [row[0] for row in rows[1::2]] == ["'=b_&|<i>", "a", "Mean"]
    value, difference, low, high = map(float, rows[4][2:])
    assert value == 1 and 0 < low < difference < high and difference == pytest.approx(1 - worse, abs=1e-6)
    assert r"=b\_\&\textbar{}" in cli("compare", "old.json", "new.json", "--format", "latex").out
    assert r"| =b\_\&\|\<i\> |" in cli("compare", "old.json", "new.json", "--format", "markdown").out


def test_unlike_results_are_not_compared(cli, data):
    scores(cli, data, "data", "--predictions", "perfect", name="a.json")
    scores(cli, data, "data", "--predictions", "perfect", "--protocol", "pranet", name="b.json")
    save(data / "data/a/masks/2.png", blob(9)[1])
    scores(cli, data, "data", "--predictions", "perfect", name="c.json")
    (data / "d.json").write_text("[]")
    for other, message in (("b.json", "protocol"), ("c.json", "same frames"), ("d.json", "not a result")):
        assert message in cli("compare", "a.json", other, status=2).err


def test_published_maps_get_their_published_scores(cli, tmp_path, real_data):
    published = {"Kvasir": 0.913, "CVC-ClinicDB": 0.923, "CVC-ColonDB": 0.785, "CVC-300": 0.909}
    folders = [real_data / "TestDataset" / name for name in published]
    result = scores(cli, tmp_path, *folders, "--predictions", real_data / "published-maps", "--protocol", "pranet")
    assert {name: each["dice"] for name, each in result["datasets"].items()} == pytest.approx(published, abs=1e-3)
