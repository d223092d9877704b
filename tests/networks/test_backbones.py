import pytest
import torch

from polypseg.networks.registry import build, parse_settings

FAMILIES = [
    *("resnet10t", "res2net50_48w_2s", "resnest14d", "regnety_002", "densenet121", "vgg11_bn", "legacy_xception"),
    *(
        "efficientnet_lite0",
        "mobilenetv3_small_050",
        "convnext_atto",
        "hrnet_w18_small",
        "test_vit",
        "beit_base_patch16_224",
    ),
    *("swin_tiny_patch4_window7_224", "swinv2_tiny_window8_256", "pvt_v2_b0", "maxvit_pico_rw_256", "mobilevit_xxs"),
    *(
        "poolformer_s12",
        "tiny_vit_5m_224",
        "mambaout_femto",
        "eva02_tiny_patch14_224",
        "deit_tiny_distilled_patch16_224",
    ),
    *("hiera_tiny_224", "efficientvit_b0", "fastvit_t8", "davit_tiny", "twins_svt_small"),
]


@pytest.mark.parametrize(
    ("architecture", "backbone"),
    [("naf_ucanet", name) for name in FAMILIES]
    + [(name, "swin_tiny_patch4_window7_224") for name in ("dcrnet", "pranet", "unet")],
)
def test_a_backbone_of_each_family_gives_a_map(architecture, backbone):
    size = 256 if backbone.endswith("256") else 224
    network = build(parse_settings({"architecture": architecture, "backbone": backbone}), size)
    with torch.no_grad():
        logits = network.eval()(torch.randn(1, 3, size, size))[-1]
    assert logits.shape[:2] == (1, 1) and logits.shape[2] == logits.shape[3] >= size // 16 and logits.isfinite().all()
