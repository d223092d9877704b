import json
import subprocess
import sys

import cv2
import numpy as np
import pytest
import segmentation_models_pytorch as smp
import torch
from builders import blob, blob_dataset, drifting, read_table, save, write_video

import polypseg
from polypseg import PolypsegError, Segmenter
from polypseg.model_info import IMAGENET

FORM = {"size": 64, "normalisation": "imagenet", "logits": True}


def green(image):
    return (image[..., 1] > 200).astype(np.float32)


def as_tensor(image):
    return torch.from_numpy((cv2.resize(image, (64, 64)) / 255 - IMAGENET[0]) / IMAGENET[1]).permute(2, 0, 1).float()


@pytest.fixture
def data(tmp_path):
    return blob_dataset(tmp_path / "data", 6)


@pytest.fixture(scope="module")
def unet():
    """Half trained, so that its maps have specks and soft edges."""
    torch.manual_seed(0)
    network = smp.Unet("resnet18", encoder_depth=3, encoder_weights=None, decoder_channels=(16, 8, 8))
    pairs = [blob(seed) for seed in range(20, 28)]
    images = torch.stack([as_tensor(image) for image, _ in pairs])
    masks = torch.tensor(np.stack([cv2.resize(mask.astype(np.float32), (64, 64))[None] for _, mask in pairs]))
    optimizer = torch.optim.Adam(network.parameters(), 3e-3)
    for _ in range(15):
        optimizer.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(network(images), masks).backward()
        optimizer.step()
    return network


def test_a_module_its_onnx_file_and_its_saved_maps_get_one_dice_and_one_cost(cli, tmp_path, data, unet):
    as_module = polypseg.evaluate(data, unet, cost=True, **FORM)
    assert unet.training
    torch.onnx.export(unet.eval(), (torch.zeros(1, 3, 64, 64),), tmp_path / "unet.onnx", dynamo=False)
    form = ("--size", "64", "--normalisation", "imagenet", "--logits")
    cli("evaluate", "data", "--model", "unet.onnx", *form, "--cost", "--json", "onnx.json")
    as_file = json.loads((tmp_path / "onnx.json").read_text())
    for seed in range(6):
        with torch.no_grad():
            logits = cv2.resize(unet(as_tensor(blob(seed)[0])[None])[0, 0].numpy(), (80, 64))
        save(tmp_path / f"maps/{seed}.png", np.rint(255 / (1 + np.exp(-logits))).astype(np.uint8))
    dice = polypseg.evaluate(data, predictions=tmp_path / "maps").datasets["data"].dice
    assert 0.3 < dice < 0.99
    assert [as_module.datasets["data"].dice, as_file["datasets"]["data"]["dice"]] == pytest.approx([dice] * 2, abs=2e-3)
    assert as_file["cost"]["multiply_adds"] == as_module.cost.multiply_adds > 0 and as_module.cost.latency_ms > 0
    assert as_module.cost.parameters == sum(weight.numel() for weight in unet.parameters())

    assert "--size" in cli("evaluate", "data", "--model", "unet.onnx", status=2).err
    assert "the size gives" in cli("evaluate", "data", "--model", "unet.onnx", *form, "--size", "32", status=2).err


@pytest.mark.parametrize(
    ("model", "options", "advice"),
    [
        (lambda image: green(image) * 9 - 4, {}, "sigmoid"),
        (lambda image: green(image) * 255, {}, "divide"),
        (green, {"logits": True}, "Leave out logits"),
        (lambda image: green(image).T, {}, "Resize it"),
        (lambda image: image / 255, {}, "one map"),
        (lambda image: (green(image), green(image)), {}, "tuple of 2"),
        (lambda image: green(image) * np.nan, {}, "NaN"),
        (torch.nn.Conv2d(3, 1, 1), {}, "size and the normalisation"),
        (torch.nn.Conv2d(3, 1, 1), FORM | {"normalisation": [(124, 116, 104), (58, 57, 57)]}, "from 0 to 1"),
        (torch.nn.Conv2d, {}, "is a class"),
        ("fast", FORM, "knows its own size"),
    ],
)
def test_a_faulty_model_is_told_what_to_change(data, model, options, advice):
    with pytest.raises(PolypsegError, match=advice):
        polypseg.evaluate(data, model, **options)


def test_a_function_gets_video_and_its_results_are_not_mixed_with_its_next_version(cli, tmp_path, monkeypatch):
    video = write_video(tmp_path / "a.mp4", drifting(blob(0, (128, 160))[0], 20))
    *_, last = Segmenter(green).video(video)
    assert last.polyps[0].track == 1
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "mine_of_this_test.py").write_text("CUT = 200\ndef green(image):\n    return image[..., 1] > CUT\n")
    cli("predict", "a.mp4", "--model", "mine_of_this_test:green", "--out", "out")
    assert len(read_table(tmp_path / "out/findings.csv")) == 1
    sys.modules["mine_of_this_test"].CUT = 100
    assert (
        "another model" in cli("predict", "a.mp4", "--model", "mine_of_this_test:green", "--out", "out", status=2).err
    )


def test_importing_is_light_and_scoring_a_function_needs_no_torch(data):
    program = (
        "import sys, polypseg; assert 'numpy' not in sys.modules; "
        "scores = polypseg.evaluate(sys.argv[1], lambda image: image[..., 1] > 200, cost=True); "
        "assert scores.datasets['data'].dice == 1 and 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program, data], check=True)
