"""What version 0.1.0 stored. Its files are made from today's by taking out what has been added since."""

import json

import onnx
import pytest
from builders import blob_dataset, save

from polypseg import Segmenter
from polypseg.model_info import locate_model
from polypseg.networks.loading import load_model

OLD_FAST = "936fbbd1a92801d5aa200dc8e8723b8b99ff47e1ba5c995e0367a3d0666bf5b8"
MODEL_KEYS = ("network", "size", "crop_to_view", "training_data", "terms", "mean", "std", "threshold")


@pytest.fixture
def old_model(tmp_path):
    model = onnx.load(locate_model("fast"))
    (entry,) = model.metadata_props
    entry.value = json.dumps({"format": 1} | {key: json.loads(entry.value)[key] for key in MODEL_KEYS})
    onnx.save(model, tmp_path / "old.onnx")
    return tmp_path / "old.onnx"


def test_a_model_keeps_every_region_and_scores_it_by_mean_probability(old_model, frame):
    result = Segmenter(old_model)(frame)
    assert result.rule.min_score == 0 and load_model(old_model).info.calibration is None
    assert result.polyps[0].score == pytest.approx(result.probability[result.mask].mean(), abs=1e-3)


def test_a_folder_of_results_is_continued(cli, tmp_path, old_model, frame):
    words = ("predict", save(tmp_path / "a.png", frame), "--model", old_model, "--out", "out")
    cli(*words)
    record = json.loads((tmp_path / "out/polypseg.json").read_text())
    del record["min_score"]
    (tmp_path / "out/polypseg.json").write_text(json.dumps(record))
    assert "1 done earlier" in cli(*words).err
    assert "minimum score 0" in cli(*words, "--min-score", "0.5", status=2).err


def test_a_run_from_the_shipped_weights_resumes_with_its_own_model(cli, tmp_path, old_model):
    blob_dataset(tmp_path / "data")
    words = ("train", "finetune", "--data", "data", "--out", "run", "--set", "epochs=0.2", "--set", "batch=2")
    cli(*words, "--from", old_model)
    record = json.loads((tmp_path / "run/run.json").read_text())
    recipe = record["recipe"]
    del record["teacher_model"], recipe["teacher"], recipe["teacher_loss"], recipe["validation"]["whole"]
    (tmp_path / "run/run.json").write_text(json.dumps(record | {"format": 1, "starting_model": OLD_FAST}))
    (tmp_path / "run/model.onnx").unlink()
    assert "different starting model" in cli(*words, "--from", old_model, "--resume", status=2).err
    cli(*words, "--from", "fast", "--resume")
    assert Segmenter(tmp_path / "run").info.calibration is None
