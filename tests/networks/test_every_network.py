import numpy as np
import pytest
import torch
from builders import blob

from polypseg.model_info import ModelInfo
from polypseg.networks.loading import load_model
from polypseg.networks.model import Model
from polypseg.networks.registry import NETWORKS, build, parse_settings
from polypseg.training.export import export
from polypseg.training.losses import segmentation_loss
from polypseg.training.storage import save_weights

SMALL = {"backbone": "test_resnet"}
CASES = {
    "naf_ucanet": SMALL | {"width": 16},
    "naf_ucanet vit": {"backbone": "test_vit", "width": 16, "branches": [1]},
    "naf_ucanet bare": SMALL | {"width": 16, "naf": False, "spaca": False, "uca": False},
    "dcrnet": SMALL,
    "dcrnet frozen": SMALL | {"at_inference": "frozen"},
    "dcrnet batch": SMALL | {"icr": False, "memory": 0},
    "pranet": SMALL,
    "unet": SMALL,
    "unet_plus_plus": SMALL,
    "attention_unet": {"width": 4},
    "resunet_plus_plus": {"width": 8},
}


def test_the_suite_covers_the_registry():
    assert {name.split()[0] for name in CASES} == set(NETWORKS)


@pytest.fixture(scope="module", params=CASES)
def model(request):
    """After three steps, so that gates which start at zero are open, and statistics are not the defaults."""
    torch.manual_seed(0)
    table = {"architecture": request.param.split()[0], **CASES[request.param]}
    network = build(parse_settings(table), 64)
    optimizer = torch.optim.Adam(network.parameters(), 1e-3)
    for _ in range(3):
        optimizer.zero_grad()
        segmentation_loss(network(torch.randn(3, 3, 64, 64)), torch.rand(3, 1, 64, 64).round(), "bce_iou").backward()
        optimizer.step()
    return Model(network, ModelInfo(table, 64, True, {}, "")).eval()


def test_gradients_reach_every_parameter(model):
    assert [name for name, weight in model.named_parameters() if weight.grad is None or not weight.grad.any()] == []


def test_a_batch_of_one_trains_in_half_precision_and_need_not_be_square(model):
    network = build(parse_settings(model.info.network), 64)
    with torch.autocast("cpu", torch.bfloat16):
        maps = network(torch.randn(1, 3, 64, 96))
    assert all(each.shape[:2] == (1, 1) and each.shape[3] * 2 == each.shape[2] * 3 for each in maps)
    assert all(each.isfinite().all() for each in maps)


@torch.no_grad()
def test_a_prediction_depends_on_neither_batch_nor_order(model):
    frames = torch.randint(256, (3, 64, 64, 3), dtype=torch.uint8)
    together = model(frames)
    assert torch.allclose(model(frames.flip(0)).flip(0), together, atol=1e-4)
    assert torch.allclose(torch.cat([model(frame[None]) for frame in frames]), together, atol=1e-4)


@torch.no_grad()
def test_saved_and_exported_copies_give_the_same_logits(model, tmp_path):
    frames = torch.from_numpy(np.stack([blob(0, (64, 64))[0]]))
    save_weights(tmp_path / "a.safetensors", model.network, model.info)
    assert export(model, tmp_path / "a.onnx", [blob(1)[0]]) < 1e-3
    for name in ("a.safetensors", "a.onnx"):
        assert torch.allclose(load_model(tmp_path / name)(frames), model(frames), atol=1e-5)


@pytest.mark.parametrize(("architecture", "millions"), [("dcrnet", 28.7), ("pranet", 32.55 - 2.05)])
def test_sizes_match_the_papers(architecture, millions):
    with torch.device("meta"):
        network = build(parse_settings({"architecture": architecture}), 352)
    assert sum(weight.numel() for weight in network.parameters()) / 1e6 == pytest.approx(millions, abs=0.1)
