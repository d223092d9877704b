"""What each release stored opens whole. tests/released/make.py had that release write the files."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from builders import dice, read_lines, read_table
from PIL import Image
from released.make import PLACEHOLDER, TRAIN

from polypseg import Segmenter
from polypseg.networks.loading import load_model

ARCHIVES = sorted(Path(__file__).with_name("released").glob("*.zip"))
FAST_OF_0_1_0 = "936fbbd1a92801d5aa200dc8e8723b8b99ff47e1ba5c995e0367a3d0666bf5b8"


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.stem, autouse=True)
def release(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path)
    for path in (tmp_path / "results").rglob("*.json*"):
        path.write_text(path.read_text().replace(PLACEHOLDER, tmp_path.as_posix()))


def stored(path):
    return json.loads(path.read_text())


def test_a_model_gives_the_outline_and_score_that_it_gave(tmp_path):
    result = Segmenter(tmp_path / "model.onnx")(tmp_path / "in/a.png")
    (then,), (now,) = stored(tmp_path / "outline.json")["polyps"], result.polyps
    assert list(now.box) == then["box"] and now.score == pytest.approx(then["score"], abs=1e-3)
    assert dice(result.mask, np.asarray(Image.open(tmp_path / "results/masks/a.png")) > 0) > 0.995


def test_both_kinds_of_model_file_load_for_training(tmp_path):
    first, second = (load_model(tmp_path / name) for name in ("model.onnx", "model.safetensors"))
    assert all(torch.equal(a, b) for a, b in zip(first.parameters(), second.parameters(), strict=True))


def test_an_interrupted_run_exports_and_resumes(cli, tmp_path):
    before, held = stored(tmp_path / "run/history.json"), stored(tmp_path / "run/run.json")["validation"]
    cli("export", "run/checkpoint.safetensors", "--out", "early.onnx")
    cli(*TRAIN, "--out", "run", "--resume")
    after = stored(tmp_path / "run/history.json")
    assert before[0].items() <= after[0].items() and [row["step"] for row in after] == [23, 45]
    assert after[-1]["dice"] > 0.85 and stored(tmp_path / "run/run.json")["validation"] == held


def test_a_run_from_a_shipped_model_resumes_after_that_model_was_replaced(cli, tmp_path):
    record = stored(tmp_path / "run/run.json")
    start = FAST_OF_0_1_0 if record["format"] == 1 else "fast"
    (tmp_path / "run/run.json").write_text(json.dumps(record | {"starting_model": start}))
    words = ("train", "finetune", "--data", "data", "--out", "run", "--resume")
    assert "different starting model" in cli(*words, "--from", "accurate", status=2).err
    cli(*words, "--from", "fast")
    assert Segmenter(tmp_path / "run").info.network["backbone"] == "test_efficientnet"


def test_a_folder_of_results_gains_its_tables_without_the_network(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("polypseg.inference.runtime.OnnxRuntime.__call__", None)
    rows, (finding,) = (
        read_lines(tmp_path / "results/results.jsonl"),
        stored(tmp_path / "results/p1/exam/polyps.json")["polyps"],
    )
    words = ("predict", "in", "--model", "model.onnx", "--out", "results")
    for command in (("index", "results"), words):
        cli(*command)
        assert [(row["image"], row["polyps"]) for row in read_table(tmp_path / "results/images.csv")] == [
            ("a.png", "1"),
            ("sub/clean.png", "0"),
        ]
        (row,) = read_table(tmp_path / "results/findings.csv")
        assert (row["recording"], float(row["peak_score"])) == ("p1/exam.mp4", finding["peak_score"])
    assert all(
        old.items() <= new.items()
        for old, new in zip(rows, read_lines(tmp_path / "results/results.jsonl"), strict=True)
    )

    mask = (tmp_path / "results/masks/a.png").read_bytes()
    cli(*words, "--min-score", "0.99")
    assert not read_table(tmp_path / "results/findings.csv")
    cli(*words, "--min-score", "0.1")
    assert read_table(tmp_path / "results/findings.csv")[0]["last_time"] == row["last_time"]
    assert (tmp_path / "results/masks/a.png").read_bytes() == mask


def test_a_folder_of_a_replaced_shipped_model_opens_but_takes_no_new_results(cli, tmp_path):
    record = stored(tmp_path / "results/polypseg.json")
    (tmp_path / "results/polypseg.json").write_text(json.dumps(record | {"model": "accurate"}))
    assert "0 done, 3 skipped" in cli("predict", "in", "--out", "results").err
    assert "earlier release's accurate" in cli("predict", "data/images", "--out", "results", status=2).err


def test_scores_compare_with_todays(cli):
    cli("evaluate", "data", "--model", "model.onnx", "--json", "now.json")
    *_, now = cli("compare", "scores.json", "now.json", "--format", "csv").out.splitlines()
    assert float(now.split(",")[3]) == pytest.approx(0, abs=1e-3)


def test_a_check_still_holds_all_that_it_held(cli, tmp_path):
    cli("check", "data", "--json", "now.json")
    assert stored(tmp_path / "check.json").items() <= stored(tmp_path / "now.json").items()
