import math

import pytest
import torch
from torch import nn

from polypseg.networks import naf_ucanet as parts
from polypseg.networks.registry import build, parse_settings

pytestmark = pytest.mark.usefixtures("no_gradients")


@pytest.fixture
def no_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def test_simple_gate_is_equation_3():
    assert parts.SimpleGate()(torch.tensor([1.0, 2, 3, 4]).view(1, 4, 1, 1)).flatten().tolist() == [3, 8]


def test_channel_attention_is_equation_4():
    attention = parts.SimplifiedChannelAttention(2)
    attention.mix.weight.copy_(torch.tensor([[1.0, 1], [0, -1]]).view(2, 2, 1, 1))
    attention.mix.bias.zero_()
    # The means are 2 and 3, so the channels are scaled by 5 and -3.
    assert attention(torch.tensor([[1.0, 3], [2, 4]]).view(1, 2, 1, 2)).flatten().tolist() == [5, 15, -6, -12]


def test_the_naf_block_has_no_activation_and_is_residual():
    block, x = parts.NafBlock(4, 3), torch.randn(1, 4, 5, 5)
    assert not [part for part in block.modules() if type(part).__module__ == nn.ReLU.__module__]
    block.beta.zero_()
    block.gamma.zero_()
    assert torch.equal(block(x), x)


@pytest.mark.parametrize(("axis", "line"), [("height", (slice(None), 3)), ("width", (1, slice(None)))])
def test_each_axial_unit_attends_along_its_own_axis(axis, line):
    unit, x = getattr(parts.SimpleParallelAxialChannelAttention(8), axis), torch.randn(1, 5, 7, 8)
    nudged = x.clone()
    nudged[0, 1, 3] += 1
    expected = torch.zeros(5, 7, dtype=torch.bool)
    expected[line] = True
    assert torch.equal((unit(nudged) - unit(x)).abs().sum((0, 3)) > 1e-6, expected)


def test_uca_is_equations_5_to_11():
    # Three pixels: sure polyp, sure background, and undecided. Each is the whole of one region.
    x = torch.tensor([[1.0, 0, 1], [0, 2, 1]]).view(1, 2, 1, 3)
    logits = torch.tensor([30.0, -30, 0]).view(1, 1, 1, 3)
    uca = parts.UncertaintyContextAttention(2, 2)
    for layer in (uca.phi, uca.delta, uca.sigma, uca.tau):
        layer.weight.copy_(torch.eye(2).view_as(layer.weight))
        if layer.bias is not None:
            layer.bias.zero_()
    k = 0.5 / 0.51  # the guard against an empty region
    assert torch.allclose(uca.region_vectors(x, logits)[0], k * torch.tensor([[1.0, 0], [0, 2], [1, 1]]))
    # The first pixel's scores against them are k, 0 and k.
    high, low = math.exp(k) / (2 * math.exp(k) + 1), 1 / (2 * math.exp(k) + 1)
    assert uca(x, logits)[0, :, 0, 0].tolist() == pytest.approx([k * 2 * high, k * (2 * low + high)])


def test_the_papers_network_has_its_strides_and_four_maps():
    network = build(parse_settings({"architecture": "naf_ucanet"}), 64).eval()
    images = torch.randn(1, 3, 64, 64)
    assert [stage.shape[-1] for stage in network.backbone(images)] == [8, 4, 4]
    assert [each.shape[-1] for each in network(images)] == [8] * 4
