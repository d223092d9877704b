"""Export to ONNX, proved by comparing masks from raw frames."""

import io
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx
import torch

from polypseg.errors import PolypsegError
from polypseg.files import replacing
from polypseg.inference.outline_settings import OutlineSettings
from polypseg.inference.segmenter import Segmenter, segment_with
from polypseg.inference.torch_runtime import TorchRuntime
from polypseg.media.images import ImageSource, read_image
from polypseg.media.synthetic import synthetic_frames
from polypseg.model_info import METADATA_KEY
from polypseg.networks.model import Model
from polypseg.training.compaction import compact

_TOLERANCE, _COMPACT_TOLERANCE = 1e-3, 1e-2


def export(model: Model, path: Path, frames: Iterable[ImageSource] = (), *, compacted: bool = False) -> float:
    """Write `model` to `path` if it outlines `frames`, or generated ones, as PyTorch does.

    Returns the difference that was found: the share of pixels whose label differs or, if larger, the
    mean change in probability.
    """
    model = model.cpu().eval()
    graph = _trace(model)
    if compacted:
        compact(graph)
    graph.metadata_props.add(key=METADATA_KEY, value=model.info.to_json())
    with replacing(path, durable=True) as partial:
        partial.write_bytes(graph.SerializeToString())
        difference = _difference(model, partial, list(frames) or [image for image, _ in synthetic_frames()])
        if not difference <= (_COMPACT_TOLERANCE if compacted else _TOLERANCE):
            raise PolypsegError(f"The export differs from the model on {difference:.2%} of pixels; not written.")
    return difference


def _trace(model: Model) -> onnx.ModelProto:
    frame = torch.zeros(1, model.info.size, model.info.size, 3, dtype=torch.uint8)
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        # Without folding, each weight keeps its name, so the one file also serves fine-tuning and the GPU.
        # The tracing exporter gives a lean graph that way; the newer one's runs at half the speed.
        torch.onnx.export(
            model,
            (frame,),
            buffer,  # type: ignore[arg-type]
            dynamo=False,
            do_constant_folding=False,
            opset_version=20,
            input_names=["frames"],
            output_names=["logits"],
        )
    return onnx.load_from_string(buffer.getvalue())


def _difference(model: Model, exported: Path, frames: list[ImageSource]) -> float:
    reference, segment = TorchRuntime(model, "cpu"), Segmenter(exported, device="cpu")
    gaps = []
    for frame in frames:
        expected, found = segment_with(reference, read_image(frame), OutlineSettings.of(model.info)), segment(frame)
        gaps.append([np.mean(expected.mask != found.mask), np.abs(expected.probability - found.probability).mean()])
    return float(np.mean(gaps, axis=0).max())
