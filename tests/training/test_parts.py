import math
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from builders import TINY_RECIPE, blob
from torch.nn import functional

from polypseg.datasets.samples import Sample
from polypseg.errors import PolypsegError
from polypseg.networks import backbones
from polypseg.networks.registry import build
from polypseg.training.augmentation import augment
from polypseg.training.averaging import RunningAverage
from polypseg.training.distillation import anchor_loss
from polypseg.training.experiments import load_table
from polypseg.training.hardware import suit_to_cpu
from polypseg.training.losses import (
    boundary_weights,
    difficulty,
    miss_loss,
    presence_loss,
    segmentation_loss,
    stray_loss,
)
from polypseg.training.optimizer import build_optimizer, rate_factor
from polypseg.training.recipe import Augmentation, Optimizer, Sampling, load_recipe
from polypseg.training.sampling import HardFrames, Sampler, frame_weights

MASKS = torch.from_numpy(blob(0)[1]).float()[None, None]


def test_boundary_weights_are_the_papers():
    assert torch.allclose(
        boundary_weights(MASKS), 1 + 5 * (functional.avg_pool2d(MASKS, 31, 1, 15) - MASKS).abs(), atol=1e-5
    )


def test_bce_iou_on_a_worked_case():
    masks, logits = torch.tensor([1.0, 0, 0, 0]).view(1, 1, 2, 2), torch.zeros(1, 1, 1, 1)
    assert segmentation_loss([logits] * 4, masks, "bce_iou").item() == pytest.approx(4 * (math.log(2) + 1 - 1.5 / 3.5))


def test_the_weights_of_dcrnets_loss_do_not_cancel():
    weights = boundary_weights(MASKS)

    def loss_with_a_wrong_pixel(index):
        logits = 40 * MASKS - 20
        logits.view(-1)[index] = 20
        return segmentation_loss([logits], MASKS, "weighted_bce_dice")

    assert loss_with_a_wrong_pixel((weights * (1 - MASKS)).argmax()) > 2 * loss_with_a_wrong_pixel(weights.argmin())


def test_presence_loss_pushes_down_a_clean_frames_peak():
    logits = torch.zeros(1, 1, 4, 4).index_fill(2, torch.tensor([1]), 3.0).requires_grad_()
    presence_loss(logits, 0 * MASKS).backward()
    assert (logits.grad[0, 0, 1] > 0).all() and not logits.grad[0, 0, 0].any()


def test_only_a_peak_away_from_the_polyp_is_stray():
    masks, logits = torch.zeros(2, 1, 20, 20), torch.full((2, 1, 20, 20), -9.0)
    masks[0, 0, :5, :5], logits[:, 0, :6, :6], logits[:, 0, 15, 15] = 1, 9, 2
    loss = stray_loss(logits.requires_grad_(), masks)
    loss.backward()
    assert loss.item() == pytest.approx(math.log1p(math.exp(2)) / 2)
    assert logits.grad.nonzero().tolist() == [[0, 0, 15, 15]]


def test_a_tiny_polyp_counts_as_missed_beside_a_large_one_that_is_found():
    masks, logits = torch.zeros(2, 1, 20, 20), torch.full((2, 1, 20, 20), -9.0)
    masks[0, 0, :10, :10], logits[0, 0, :9, :9] = 1, 9  # an outline that falls a little short is no miss
    assert miss_loss(logits, masks) < 1e-3
    masks[0, 0, 15, 15:17], logits[0, 0, 15, 15], logits[0, 0, 16, 15] = 1, -2, 9
    loss = miss_loss(logits.requires_grad_(), masks)
    loss.backward()
    assert loss.item() == pytest.approx(math.log1p(math.exp(2)) / 2)
    assert logits.grad.nonzero().tolist() == [[0, 0, 15, 15]] and logits.grad.sum() < 0


def test_the_anchor_resists_only_a_rise_away_from_the_polyp():
    start = SimpleNamespace(normalise=lambda images: images, network=lambda images: [images])
    masks, before = torch.zeros(1, 1, 20, 20), torch.full((1, 1, 20, 20), -9.0)
    logits = before.clone()
    masks[..., :5, :5], logits[..., :6, :6], logits[..., 15, 15], logits[..., 18, 18] = 1, 9, -7, -12
    anchor_loss(logits.requires_grad_(), start, before, masks).backward()
    assert logits.grad.nonzero().tolist() == [[0, 0, 15, 15]] and logits.grad.sum() > 0


def test_misses_and_false_alarms_are_difficult():
    right, empty = 40 * MASKS - 20, 0 * MASKS - 20
    found = difficulty(torch.cat([right, empty, right, empty]), torch.cat([MASKS, MASKS, 0 * MASKS, 0 * MASKS]))
    assert found.tolist() == pytest.approx([0, 1, 1, 0], abs=1e-4)


def test_hard_frames_are_drawn_more_often_within_their_class():
    hard = HardFrames(np.full(4, 0.25), np.array([False, False, True, True]), Sampling(hard_negatives=4))
    hard.note([0, 1, 2], np.array([1, np.nan, 1]))
    drawn = np.bincount(hard.swap([0, 1, 2, 3] * 2000, np.random.default_rng(0))) / 8000
    assert drawn == pytest.approx([3 / 8, 1 / 8, 1 / 4, 1 / 4], abs=0.01)


def test_the_average_reaches_back_over_its_share_of_the_steps():
    model = torch.nn.Linear(1, 1).requires_grad_(False)
    average = RunningAverage(model, 0.1)
    for step in range(1, 1001):
        model.weight.fill_(step)
        average.update(model, step)
    assert 1000 - average.model.weight.item() == pytest.approx(100, rel=0.15)


def test_a_transformer_can_be_cut_short_and_drop_paths():
    changes = ["network.backbone=test_vit", "network.blocks=4", "network.drop_path=0.5"]
    network, images = build(load_recipe("accurate", changes).network, 64), torch.randn(8, 3, 64, 64)
    assert len(network.backbone.body.blocks) == 4
    assert not torch.equal(network.backbone(images)[-1], network.backbone(images)[-1])
    assert torch.equal(network.eval()(images)[-1], network(images)[-1])


def test_augmentation_moves_image_and_mask_together():
    torch.manual_seed(0)
    records = torch.from_numpy(np.stack([np.dstack([blob(n, (64, 64))[1] * np.uint8(255)] * 4) for n in range(8)]))
    images, masks = augment(records, 32, Augmentation(rotation=180, zoom=(0.7, 1.5), shift=0.1, aspect=0.2, warp=0.05))
    assert torch.equal(images[:, :1], masks) and masks.any()
    assert torch.allclose(augment(records, 64, Augmentation(flips=False))[1][:, 0], records[..., 3] / 255, atol=1e-4)


def test_an_epoch_is_each_frame_once_and_batches_are_always_full():
    sampler = Sampler(np.full(9, 1 / 9), 4, seed=0)
    stream = [index for step in range(5) for index in sampler.batch(step)]
    assert sorted(stream[:9]) == sorted(stream[9:18]) == list(range(9)) and stream[:9] != stream[9:18]
    assert Sampler(np.full(9, 1 / 9), 4, seed=0).batch(3) == stream[12:16]


def test_sampling_gives_clean_frames_their_share_and_favours_small_polyps():
    weights = frame_weights(
        [Sample("a", "", None)] * 3, np.array([0, 0.01, 0.04]), Sampling(polyp_free=0.1, small_polyps=0.5)
    )
    assert weights == pytest.approx([0.1, 0.6, 0.3])


def test_the_schedule_warms_up_and_anneals():
    assert [rate_factor(p, Optimizer(schedule="cosine", warmup=0.2)) for p in (0.1, 0.2, 0.6, 1)] == pytest.approx(
        [0.5, 1, 0.5, 0]
    )


def test_lower_transformer_blocks_are_frozen_or_slower():
    recipe = load_recipe("accurate", ["network.blocks=12"])
    network = build(recipe.network, recipe.size)
    optimizer = build_optimizer(network, Optimizer(backbone_rate=1.0, layer_decay=0.5, frozen_blocks=4))
    rates = {weight: group["peak_rate"] for group in optimizer.param_groups for weight in group["params"]}
    assert [rates.get(network.backbone.body.blocks[n].mlp.fc1.weight) for n in (3, 4, 11)] == [None, 0.5**7, 1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("epocs=3", "epocs: unknown key"),
        ("network.widht=3", "widht: unknown key"),
        ("network.architecture=sam", "choose one of"),
        ("batch=0", "batch"),
        ("batch=true", "batch"),
        ("size.x=1", "KEY=VALUE"),
    ],
)
def test_recipes_refuse_what_they_do_not_know(tmp_path, change, message):
    (tmp_path / "r.toml").write_text(TINY_RECIPE, encoding="utf-8-sig")
    with pytest.raises(PolypsegError, match=message):
        load_recipe(tmp_path / "r.toml", [change])


@pytest.mark.parametrize("name", ["comparison", "naf_ucanet_ablation", "dcrnet_ablation"])
def test_every_row_of_every_table_is_a_distinct_recipe(name):
    table = load_table(name)
    assert len({load_recipe(table.recipe, changes).network for changes in table.rows.values()}) == len(table.rows)


def test_a_backbone_that_cannot_be_fetched_is_an_error_with_options(monkeypatch):
    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setattr("timm.models._builder.load_pretrained", offline)
    with pytest.raises(PolypsegError, match=r"local file.*another backbone.*random weights"):
        backbones.create("resnet18.a1_in1k", "pretrained")


def test_a_backbone_loads_from_a_local_file(tmp_path):
    from safetensors.torch import save_file

    source = backbones.create("test_resnet", "random")
    save_file(source.state_dict(), tmp_path / "w.safetensors")
    loaded = backbones.StagedBackbone("test_resnet", str(tmp_path / "w.safetensors"), 64, 3)
    assert torch.equal(loaded.body.conv1[0].weight, source.conv1[0].weight)


def test_a_dilated_depthwise_gradient_is_exact_under_bfloat16():
    layer, x = torch.nn.Conv2d(96, 96, 3, padding=3, dilation=3, groups=96), torch.randn(8, 96, 36, 36)
    x = x.contiguous(memory_format=torch.channels_last)
    (expected,) = torch.autograd.grad(layer(x).sum(), layer.weight)
    suit_to_cpu(layer)
    with torch.autocast("cpu", torch.bfloat16):
        (found,) = torch.autograd.grad(layer(x).sum(), layer.weight)
    assert torch.equal(found, expected)


def test_starting_in_bfloat16_prints_none_of_lightnings_notices():
    code = "from polypseg.training.hardware import start_fabric; start_fabric('cpu', 'bf16')"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stderr == b""
