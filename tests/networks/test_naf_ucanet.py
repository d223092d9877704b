import torch

from polypseg.networks.registry import build, parse_settings


def test_the_papers_network_has_its_strides_and_four_maps():
    network = build(parse_settings({"architecture": "naf_ucanet"}), 64).eval()
    images = torch.randn(1, 3, 64, 64)
    assert [stage.shape[-1] for stage in network.backbone(images)] == [8, 4, 4]
    assert [each.shape[-1] for each in network(images)] == [8] * 4
