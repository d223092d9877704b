"""One frame at a time, from array to mask."""

import timm
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.common import eager_mask, frames, median_ms, pranet
from polypseg import Segmenter
from polypseg.model_info import SHIPPED
from polypseg.networks.loading import load_model
from polypseg.training.export import export


def array_to_mask(model, images, count, device="cpu"):
    segment = Segmenter(model, device=device)
    return median_ms(lambda image: segment(image).mask, images, count)


@torch.no_grad()
def measure(scratch):
    usual, peer = frames((640, 512)), pranet()
    ours = {name: array_to_mask(name, usual, count) for name, count in (("accurate", 20), ("fast", 200))}
    backbone = median_ms(timm.create_model("res2net50d").eval(), [torch.randn(1, 3, 352, 352)], 15)
    eager = median_ms(lambda image: eager_mask(peer, image), usual, 15)
    export(peer, scratch / "pranet.onnx", usual[:1])
    exported = array_to_mask(scratch / "pranet.onnx", usual, 15)
    for name, time in ours.items():
        yield name, time, "res2net50d alone, eager", backbone, "ms"
        yield name, time, "PraNet, eager", eager, "ms"
        yield name, time, "PraNet, ONNX Runtime", exported, "ms"
    large, small = (array_to_mask("fast", frames(size), 100) for size in ((1920, 1080), (384, 288)))
    yield "fast, 1920×1080", large, "fast, 384×288", small, "ms"

    peak = 2 * 2048**3 / median_ms(lambda square: square @ square, [torch.randn(2048, 2048)], 5) / 1e6
    for name in SHIPPED:
        model = load_model(name).requires_grad_(False)
        with (
            torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH),
            FlopCounterMode(display=False) as counter,
        ):
            model(torch.zeros(1, model.info.size, model.info.size, 3, dtype=torch.uint8))
        yield name, counter.get_total_flops() / ours[name] / 1e6, "a large float32 product", peak, "GFLOP/s"
