"""Running a network in PyTorch: plainly, as the reference for exports, or tuned for a GPU."""

import threading

import numpy as np
import torch

from polypseg.networks.model import Model


class TorchRuntime:
    """Eager float32."""

    def __init__(self, model: Model, device: str) -> None:
        self.info, self.device = model.info, device
        self._model = model.to(device).eval()

    @torch.no_grad()
    def __call__(self, frame: np.ndarray) -> np.ndarray:
        return self._model(torch.from_numpy(frame[None]).to(self.device))[0, 0].cpu().numpy()


class CudaRuntime:
    """Half precision and channels-last, replayed as one CUDA graph between pinned buffers."""

    device = "cuda"

    @torch.no_grad()
    def __init__(self, model: Model) -> None:
        self.info = model.info
        self._model = model.to("cuda", memory_format=torch.channels_last).eval()  # type: ignore[call-overload]
        self._lock = threading.Lock()
        self._host_frame = torch.zeros(1, self.info.size, self.info.size, 3, dtype=torch.uint8).pin_memory()
        self._frame = self._host_frame.cuda()
        self._stream = torch.cuda.Stream()
        self._stream.wait_stream(torch.cuda.current_stream())
        self._graph = torch.cuda.CUDAGraph()
        # Autocast's cache would free weights that the captured graph still points to.
        with torch.autocast("cuda", torch.float16, cache_enabled=False):
            with torch.cuda.stream(self._stream):
                for _ in range(3):  # libraries pick kernels and allocate before the capture
                    self._model(self._frame)
            with torch.cuda.graph(self._graph, stream=self._stream):
                self._logits = self._model(self._frame).float()
        self._host_logits = torch.empty(self._logits.shape).pin_memory()

    def __call__(self, frame: np.ndarray) -> np.ndarray:
        with self._lock, torch.cuda.stream(self._stream):
            self._host_frame.numpy()[0] = frame
            self._frame.copy_(self._host_frame, non_blocking=True)
            self._graph.replay()
            self._host_logits.copy_(self._logits, non_blocking=True)
            self._stream.synchronize()
            return self._host_logits.numpy()[0, 0].copy()
