"""Choosing the device, the precision and the processes of a run."""

import ctypes
import logging
import os
import platform
from collections.abc import Callable
from functools import partial

import torch
from lightning.fabric import Fabric
from lightning.fabric.plugins.environments import SLURMEnvironment
from timm.models.vision_transformer import Attention
from torch import Tensor, nn

from polypseg.inference.torch_runtime import usable_device
from polypseg.parallel import core_count

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4

# Fabric sends its notices here. They advise calls, such as for Tensor Cores, that nobody can make from a recipe.
logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)


def start_fabric(device: str, precision: str) -> Fabric:
    """One process, or one of the several that `torchrun` or Slurm started."""
    cuda = usable_device(device) == "cuda"
    if precision == "auto":
        # Without hardware support, bfloat16 is several times slower than float32.
        native = torch.cuda.is_bf16_supported(False) if cuda else torch.cpu._is_avx512_bf16_supported()
        precision = "bf16" if native else "float32"
    if cuda:
        torch.backends.cudnn.benchmark = True
    else:
        _reuse_freed_memory()
    nodes, per_node = cluster_shape()
    torch.set_num_threads(min(torch.get_num_threads(), core_count()))
    # Inside `salloc`, Lightning ignores Slurm unless told, and each task would start processes of its own.
    by_slurm = nodes * per_node > 1 and "LOCAL_WORLD_SIZE" not in os.environ
    fabric = Fabric(
        accelerator="cuda" if cuda else "cpu",
        strategy="ddp" if nodes * per_node > 1 else "auto",
        devices=per_node,
        num_nodes=nodes,
        plugins=SLURMEnvironment(auto_requeue=False) if by_slurm else None,
        precision="bf16-mixed" if precision == "bf16" else "32-true",
    )
    fabric.launch()
    return fabric


def cluster_shape() -> tuple[int, int]:
    """(nodes, processes on each), as the launcher announces them."""
    if "LOCAL_WORLD_SIZE" in os.environ:
        per_node = int(os.environ["LOCAL_WORLD_SIZE"])
        return int(os.environ["WORLD_SIZE"]) // per_node, per_node
    nodes = int(os.environ.get("SLURM_STEP_NUM_NODES", 1))
    return nodes, int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) // nodes


def suit_to_cpu(network: nn.Module) -> None:
    """Steer a network, in place, around the CPU kernels that are slow or wrong in bfloat16."""
    for module in network.modules():
        if isinstance(module, nn.Conv2d) and module.groups > 1:
            # A depthwise convolution's gradient is up to 20 times slower there and, if dilated, sometimes NaN.
            module.forward = partial(_in_float32, module.forward)  # type: ignore[method-assign]
        if isinstance(module, Attention):
            module.fused_attn = False  # type: ignore[misc]


def _in_float32(forward: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    with torch.autocast("cpu", enabled=False):
        return forward(x.float()).to(x.dtype)


def _reuse_freed_memory() -> None:
    """glibc returns each large tensor to the kernel, and faulting it back in can double a CPU step's time."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
