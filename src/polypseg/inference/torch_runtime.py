"""Running a network in PyTorch: plainly, as the reference for exports, or tuned for a GPU."""

import logging
from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from polypseg.errors import UsageError
from polypseg.inference.batching import Batcher
from polypseg.networks.model import Model

_BATCH_SIZES = (1, 2, 4, 8)


def usable_device(device: str) -> str:
    """The GPU if `device` allows it and it really computes, which an old card or driver may not; else the CPU."""
    if device == "cuda" and not torch.cuda.is_available():
        raise UsageError("The device cuda was asked for, but PyTorch sees no GPU.")
    if device == "cpu" or not torch.cuda.is_available():
        return "cpu"
    try:
        ones = torch.ones(1, 1, 1, 1, device="cuda")
        torch.conv2d(ones, ones).item()
    except (RuntimeError, AssertionError) as error:
        fall_back(device, error)
        return "cpu"
    return "cuda"


def fall_back(device: str, error: Exception) -> None:
    """Say that the CPU takes over from a GPU that failed, or raise if the GPU was asked for by name."""
    first_line, _, _ = str(error).partition("\n")
    problem = f"The GPU cannot run the model ({first_line})."
    if device == "cuda":
        raise UsageError(problem) from None
    logging.getLogger("polypseg").warning("%s Using the CPU instead.", problem)


class TorchRuntime:
    """Eager float32."""

    def __init__(self, model: Model, device: str) -> None:
        self.info, self.device = model.info, device
        self._model = model.to(device).eval()

    @torch.no_grad()
    def __call__(self, frame: np.ndarray) -> np.ndarray:
        return self._model(torch.from_numpy(frame[None]).to(self.device))[0, 0].cpu().numpy()


class CudaRuntime:
    """Half precision and channels-last. Frames of concurrent callers share a batch, for up to `workers` of them."""

    device = "cuda"

    def __init__(self, model: Model, workers: int) -> None:
        self.info = model.info
        # Kept, because the graphs point into its weights.
        self._model = with_half_weights(model.to("cuda", memory_format=torch.channels_last).eval())  # type: ignore[call-overload]
        self._graphs = [_Graph(self._model, size) for size in _BATCH_SIZES if size < 2 * workers]
        self._batcher = Batcher(self._run, self._graphs[-1].size)
        if not np.isfinite(self(np.full((self.info.size, self.info.size, 3), 128, np.uint8))).all():
            raise RuntimeError("it overflows in half precision")

    def __call__(self, frame: np.ndarray) -> np.ndarray:
        return self._batcher(frame)

    def _run(self, frames: Sequence[np.ndarray]) -> np.ndarray:
        return next(graph for graph in self._graphs if graph.size >= len(frames))(frames)


def with_half_weights(model: Model) -> Model:
    """Cast, once, the weights that autocast would cast at every call."""
    for module in model.modules():
        if isinstance(module, nn.Conv2d | nn.Linear):
            module.half()
    return model


class _Graph:
    """The model at one batch size, replayed as a CUDA graph between pinned buffers."""

    @torch.no_grad()
    def __init__(self, model: Model, size: int) -> None:
        self.size = size
        self._host_frames = torch.zeros(size, model.info.size, model.info.size, 3, dtype=torch.uint8).pin_memory()
        self._frames = self._host_frames.cuda()
        self._stream = torch.cuda.Stream()
        self._stream.wait_stream(torch.cuda.current_stream())
        self._graph = torch.cuda.CUDAGraph()
        # Autocast's cache would free tensors that the captured graph still points to.
        with torch.autocast("cuda", torch.float16, cache_enabled=False):
            with torch.cuda.stream(self._stream):
                for _ in range(3):  # libraries pick kernels and allocate before the capture
                    model(self._frames)
            with torch.cuda.graph(self._graph, stream=self._stream):
                self._logits = model(self._frames).float()
        self._host_logits = torch.empty(self._logits.shape).pin_memory()

    def __call__(self, frames: Sequence[np.ndarray]) -> np.ndarray:
        np.stack(frames, out=self._host_frames.numpy()[: len(frames)])
        with torch.cuda.stream(self._stream):
            self._frames.copy_(self._host_frames, non_blocking=True)
            self._graph.replay()
            self._host_logits.copy_(self._logits, non_blocking=True)
            self._stream.synchronize()
        return self._host_logits.numpy()[: len(frames), 0].copy()
