"""What a model costs to run."""

import json
import math
import platform
import statistics
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from polypseg.errors import require_extra
from polypseg.inference.own_models import OwnOnnxRuntime, is_module
from polypseg.inference.runtime import open_session
from polypseg.inference.segmenter import Segmenter
from polypseg.parallel import core_count

_WARM_UPS, _TIMINGS = 3, 15
_NO_PARAMETERS = (":scale", "running_mean", "running_var")


@dataclass(frozen=True)
class Cost:
    """`latency_ms` is the median from array to mask on `hardware`. A function's size cannot be known.

    `multiply_adds` counts those of convolutions and matrix products, for one frame.
    """

    parameters: int | None
    multiply_adds: int | None
    latency_ms: float
    hardware: str

    def __str__(self) -> str:
        known = self.parameters is not None and self.multiply_adds is not None
        size = f"{self.parameters:,} parameters, {self.multiply_adds:,} multiply-adds and " if known else ""
        return f"A frame takes {size}{self.latency_ms:.3g} ms on {self.hardware}."


def measure_cost(segmenter: Segmenter, image: np.ndarray) -> Cost:
    times = []
    for _ in range(_WARM_UPS + _TIMINGS):
        began = time.perf_counter()
        segmenter(image).mask  # noqa: B018
        times.append(1000 * (time.perf_counter() - began))
    counts: tuple[int | None, int | None] = None, None
    if segmenter.path:
        counts = _count_in_onnx(segmenter, segmenter.path)
    elif is_module(segmenter.source):
        counts = _count_in_module(segmenter, segmenter.source, image)
    hardware = f"{core_count()} {platform.machine()} cores" if segmenter.device == "cpu" else "a GPU"
    return Cost(*counts, round(statistics.median(times[_WARM_UPS:]), 2), hardware)


def _count_in_module(segmenter: Segmenter, module: Any, image: np.ndarray) -> tuple[int, int]:
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.utils.flop_counter import FlopCounterMode

    # The counter cannot see into the CPU's fused attention.
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        segmenter(image)
    return sum(weight.numel() for weight in module.parameters()), counter.get_total_flops() // 2


def _count_in_onnx(segmenter: Segmenter, path: Path) -> tuple[int, int]:
    """The shapes come from a profile of one run, since a graph need not state them."""
    require_extra("train")
    import onnx

    frame, runtime = np.zeros((segmenter.info.size, segmenter.info.size, 3), np.uint8), segmenter.runtime
    with tempfile.TemporaryDirectory() as folder:
        session = open_session(path, 1, profile=Path(folder) / "profile")
        session.run(None, runtime.feed(frame) if isinstance(runtime, OwnOnnxRuntime) else {"frames": frame[None]})
        events = json.loads(Path(session.end_profiling()).read_bytes())
    weights = onnx.load(path, load_external_data=False).graph.initializer
    return (
        sum(math.prod(weight.dims) for weight in weights if not weight.name.endswith(_NO_PARAMETERS)),
        sum(_multiply_adds(event["args"]) for event in events if "input_type_shape" in event.get("args", {})),
    )


def _multiply_adds(node: dict[str, Any]) -> int:
    inputs, outputs = (
        [shape for typed in node[f"{side}_type_shape"] for shape in typed.values()] for side in ("input", "output")
    )
    match node["op_name"]:
        case "Conv" | "ConvInteger":
            return math.prod(outputs[0]) * math.prod(inputs[1][1:])
        case "ConvTranspose":
            return math.prod(inputs[0]) * math.prod(inputs[1][1:])
        case "MatMul" | "MatMulInteger":
            return math.prod(outputs[0]) * inputs[0][-1]
        case "Gemm":
            return math.prod(inputs[0]) * outputs[0][-1]
    return 0
