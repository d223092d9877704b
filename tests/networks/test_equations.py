"""Each equation of both papers, against a version that goes pixel by pixel."""

import math
from itertools import product

import pytest
import torch

from polypseg.networks import dcrnet, naf_ucanet
from polypseg.training.losses import segmentation_loss

CHANNELS, HEIGHT, WIDTH = 8, 3, 4
PLACES = list(product(range(HEIGHT), range(WIDTH)))


@pytest.fixture(autouse=True)
def exact_and_seeded():
    torch.manual_seed(0)
    torch.set_default_dtype(torch.float64)
    with torch.no_grad():
        yield
    torch.set_default_dtype(torch.float32)


def scrambled(module):
    """No weight may hide a term by starting at 0 or 1."""
    for weight in module.parameters():
        weight.normal_(std=0.4)
    return module.eval()


def by_place(x):
    """One image's (C, H, W) map as a vector for each place."""
    return {(row, column): x[:, row, column] for row, column in PLACES}


def assert_same(found, expected):
    for place, vector in by_place(found).items():
        assert torch.allclose(vector, expected[place]), place


def linear(layer, vector):
    return layer.weight.flatten(1) @ vector + (0 if layer.bias is None else layer.bias)


def softmax_blend(scores, values):
    return sum(math.exp(score) * value for score, value in zip(scores, values, strict=True)) / sum(
        map(math.exp, scores)
    )


def layer_norm(layer, vector):
    return (vector - vector.mean()) / math.sqrt(vector.var(correction=0) + layer.eps) * layer.weight + layer.bias


def gate(vector):
    return vector[:CHANNELS] * vector[CHANNELS:]


def channel_attention(module, x):
    scale = linear(module.mix, sum(x.values()) / len(x))
    return {place: vector * scale for place, vector in x.items()}


def test_the_naf_block():
    block, images = scrambled(naf_ucanet.NafBlock(CHANNELS, 2)), torch.randn(2, CHANNELS, HEIGHT, WIDTH)
    norm, widen, depthwise, _, attention, narrow = block.spatial
    x = by_place(images[1])
    wide = {place: linear(widen, layer_norm(norm, vector)) for place, vector in x.items()}

    def filtered(row, column):
        taps = product(range(3), range(3))
        around = (depthwise.weight[:, 0, i, j] * wide.get((row + 2 * i - 2, column + 2 * j - 2), 0) for i, j in taps)
        return sum(around) + depthwise.bias

    mixed = channel_attention(attention, {place: gate(filtered(*place)) for place in PLACES})
    y = {place: x[place] + block.beta.flatten() * linear(narrow, mixed[place]) for place in PLACES}
    norm, widen, _, narrow = block.pointwise
    out = {p: y[p] + block.gamma.flatten() * linear(narrow, gate(linear(widen, layer_norm(norm, y[p])))) for p in y}
    assert_same(block(images)[1], out)


def test_spaca():
    spaca = scrambled(naf_ucanet.SimpleParallelAxialChannelAttention(CHANNELS))
    images = torch.randn(2, CHANNELS, HEIGHT, WIDTH)
    x = by_place(images[1])

    def along(unit, place, shared):
        line = [linear(unit.project, x[other]) for other in PLACES if other[shared] == place[shared]]
        query = linear(unit.project, x[place])[:2]
        return softmax_blend([query @ each[2:4] / math.sqrt(2) for each in line], [each[4:] for each in line])

    summed = {place: x[place] + along(spaca.height, place, 1) + along(spaca.width, place, 0) for place in PLACES}
    assert_same(spaca(images)[1], channel_attention(spaca.channel, summed))


def test_uncertainty_context_attention():
    uca = scrambled(naf_ucanet.UncertaintyContextAttention(CHANNELS, 5))
    images, logits = torch.randn(2, CHANNELS, HEIGHT, WIDTH), 2 * torch.randn(2, 1, HEIGHT, WIDTH)
    x, saliency = by_place(images[1]), {place: each.item() for place, each in by_place(logits[1].sigmoid()).items()}
    regions = (lambda m: max(m - 0.5, 0), lambda m: max(0.5 - m, 0), lambda m: 0.5 - abs(m - 0.5))
    vectors = [
        sum(share(saliency[place]) * x[place] for place in PLACES) / (sum(map(share, saliency.values())) + 0.01)
        for share in regions
    ]

    def context(pixel):
        scores = [linear(uca.phi, pixel) @ linear(uca.delta, vector) for vector in vectors]
        return linear(uca.tau, softmax_blend(scores, [linear(uca.sigma, vector) for vector in vectors]))

    assert_same(uca(images, logits)[1], {place: context(pixel) for place, pixel in x.items()})


def test_interior_contextual_relation():
    icr, images = scrambled(dcrnet.InteriorContextualRelation(16)), torch.randn(2, 16, HEIGHT, WIDTH)
    x = by_place(images[1])

    def related(pixel):
        scores = [linear(icr.query, pixel) @ linear(icr.key, other) for other in x.values()]
        return pixel + icr.gamma * softmax_blend(scores, [linear(icr.value, other) for other in x.values()])

    assert_same(icr(images)[1], {place: related(pixel) for place, pixel in x.items()})


@pytest.mark.parametrize(
    ("settings", "training", "attended"),
    [
        ({"memory": 3}, True, [1, 2, 3]),
        ({"memory": 9}, True, [0, 1, 2, 3]),
        ({"memory": 0}, True, [2, 3]),
        ({"memory": 9}, False, [3]),
        ({"memory": 9, "at_inference": "frozen"}, False, [0, 1]),
    ],
)
def test_exterior_contextual_relation(settings, training, attended):
    """Images 0 and 1 were trained on. Image 3 then comes in a batch with image 2."""
    ecr = scrambled(
        dcrnet.ExteriorContextualRelation(CHANNELS, dcrnet.DcrNetSettings(architecture="dcrnet", **settings))
    )
    images = torch.randn(4, CHANNELS, HEIGHT, WIDTH)
    features, coarse = ecr.features(images), ecr.coarse(images)
    vectors = [softmax_blend(by_place(coarse[n]).values(), by_place(features[n]).values()) for n in attended]
    keys, values = ([linear(layer[0], vector).relu() for vector in vectors] for layer in (ecr.phi, ecr.delta))
    context = torch.empty(CHANNELS, HEIGHT, WIDTH)
    for (row, column), query in by_place(ecr.psi(features)[3]).items():
        blend = softmax_blend([query @ key / math.sqrt(len(key)) for key in keys], values)
        context[:, row, column] = linear(ecr.rho[0], blend).relu()
    expected = ecr.fuse(torch.cat([features[3], context])[None])[0]

    ecr.training = True  # this module alone, so that its batch norms stay as they are
    ecr(images[:2])
    ecr.training = training
    assert torch.allclose(ecr(images[2:])[0][1], expected, atol=1e-5)  # the memory holds float32


@pytest.mark.parametrize("kind", ["bce_iou", "weighted_bce_dice"])
def test_the_losses(kind):
    masks, maps = (torch.rand(2, 1, HEIGHT, WIDTH) > 0.5).double(), list(torch.randn(3, 2, 1, HEIGHT, WIDTH))

    def loss(logits, mask):
        pairs = [(1 / (1 + math.exp(-a)), g) for a, g in zip(logits.flatten(), mask.flatten().tolist(), strict=True)]
        entropies = [-g * math.log(p) - (1 - g) * math.log(1 - p) for p, g in pairs]
        overlap, both = sum(p * g for p, g in pairs), sum(p + g for p, g in pairs)
        if kind == "bce_iou":
            return sum(entropies) / len(pairs) + 1 - (overlap + 1) / (both - overlap + 1)
        weights = [1 + 5 * abs(mask.sum().item() / 31**2 - g) for _, g in pairs]  # each box covers this whole mask
        entropy = sum(w * each for w, each in zip(weights, entropies, strict=True)) / sum(weights)
        return entropy + 1 - (2 * overlap + 1) / (both + 1)

    expected = sum(loss(logits[n], masks[n]) for logits in maps for n in range(2)) / 2
    assert segmentation_loss(maps, masks, kind).item() == pytest.approx(expected, rel=1e-5)
