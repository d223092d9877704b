import json
import sys
from statistics import mean

import pytest
from builders import blob, blob_dataset, dice, save
from PIL import Image

import polypseg

CODE = """
import pathlib
from torch import nn

pathlib.Path("imported").touch()

def Net(width, outputs=1):
    return nn.Sequential(nn.Conv2d(3, width, 3, padding=1), nn.ReLU(), nn.Conv2d(width, outputs, 1))
"""
RECIPE = """
size = 60
batch = 4
epochs = 15
precision = "float32"
network = {architecture = "my_nets:Net", width = 4}
optimizer = {rate = 3e-2}
validation = {share = 0.25, times = 1}
"""


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "my_nets.py").write_text(CODE)
    (tmp_path / "mine.toml").write_text(RECIPE)
    trained = polypseg.train("mine.toml", blob_dataset(tmp_path / "data"), "run")
    yield trained
    sys.modules.pop("my_nets", None)


def test_it_trains_from_a_recipe_and_no_file_can_have_it_imported(cli, tmp_path, run):
    del sys.modules["my_nets"]
    (tmp_path / "imported").unlink()
    assert dice(polypseg.Segmenter(run)(blob(50)[0]).mask, blob(50)[1]) > 0.85
    # As format 2 stores it, a built-in recipe resumes with whatever run.json holds.
    record = tmp_path / "run/run.json"
    record.write_text(record.read_text().replace('"built_in": ""', '"built_in": null'))
    for words in (
        ("export", "run", "--out", "a.onnx"),
        ("export", "run/checkpoint.safetensors", "--out", "a.onnx"),
        ("train", "finetune", "--from", "run/model.onnx", "--data", "data", "--out", "next"),
        ("train", "dcrnet", "--set", "teacher=run", "--data", "data", "--out", "next"),
        ("train", "dcrnet", "--data", "data", "--out", "run", "--resume"),
    ):
        assert "imports no code" in cli(*words, status=2).err
    assert not (tmp_path / "imported").exists()

    cli("export", "run", "--out", "a.onnx", "--recipe", "mine.toml")
    cli("train", "mine.toml", "--from", "a.onnx", "--data", "data", "--out", "next", "--set", "epochs=1")


@pytest.mark.usefixtures("run")
@pytest.mark.parametrize(
    ("change", "advice"),
    [
        ("network.outputs=2", "(N, 1, h, w)"),
        ("network.depth=2", "depth"),
        ("network.architecture=nobody:Net", "import"),
    ],
)
def test_a_wrong_network_is_explained(cli, change, advice):
    assert advice in cli("train", "mine.toml", "--data", "data", "--out", "next", "--set", change, status=2).err


def test_frames_that_a_model_trained_on_are_known_again_under_other_names(tmp_path, run):
    blob_dataset(tmp_path / "mixed", 5, first=100)
    for seed in range(12):
        image, mask = (Image.fromarray(each).resize((160, 128)) for each in blob(seed))
        image.save(tmp_path / f"mixed/images/copy{seed}.jpg", quality=90)
        mask.save(tmp_path / f"mixed/masks/copy{seed}.png")
    save(tmp_path / "clean/a.png", blob(200)[0])
    scores = polypseg.evaluate("mixed", run, polyp_free="clean")
    mixed = scores.datasets["mixed"]
    held_out = json.loads((tmp_path / "run/run.json").read_text())["validation"]
    seen = {row["name"] for row in mixed.rows if row["seen"]}
    assert {f"copy{seed}.jpg" for seed in range(12) if f"data/{seed}.png" not in held_out} <= seen
    assert all(name.startswith("copy") for name in seen) and scores.datasets["clean"].seen == 0
    assert mixed.unseen["dice"] == pytest.approx(mean(row["dice"] for row in mixed.rows if not row["seen"]))
    assert f"trained on {len(seen)} of the 17 frames of mixed" in str(scores)
    assert "b trained on" in polypseg.compare({"a": scores, "b": scores}).table("latex")
