"""A training pass recorded once as a CUDA graph, since a GPU runs its kernels faster than Python can launch them."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

Pass = Callable[[Tensor, Tensor], tuple[Tensor, ...]]


class ReplayedPass:
    """Stands in for `work(images, masks)`, which must run the same kernels for every batch of one size.

    Each call overwrites the tensors that the one before returned, and the gradients of `network`.
    """

    def __init__(self, work: Pass, network: nn.Module) -> None:
        self._work, self._network = work, network
        self._images = self._masks = torch.empty(0)

    def __call__(self, images: Tensor, masks: Tensor) -> tuple[Tensor, ...]:
        if images.shape != self._images.shape:
            self._record(images, masks)
        self._images.copy_(images)
        self._masks.copy_(masks)
        self._graph.replay()
        return self._outputs

    def _record(self, images: Tensor, masks: Tensor) -> None:
        self._images, self._masks = images.clone(), masks.clone()
        statistics = [(buffer, buffer.clone()) for buffer in self._network.buffers()]
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(2):  # libraries pick kernels and allocate before the recording
                self._work(self._images, self._masks)
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph, stream=stream):
            self._outputs: tuple[Tensor, ...] = self._work(self._images, self._masks)
        torch.cuda.current_stream().wait_stream(stream)
        # The rehearsals were no steps, so batch norms and memories forget them.
        for buffer, before in statistics:
            buffer.copy_(before)
