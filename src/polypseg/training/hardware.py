"""Choosing the device, the precision and the processes of a run."""

import ctypes
import os
import platform

import torch
from lightning.fabric import Fabric

from polypseg.errors import UsageError

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def start_fabric(device: str, precision: str) -> Fabric:
    """One process, or one of the several that `torchrun` or Slurm started."""
    if device == "cuda" and not torch.cuda.is_available():
        raise UsageError("--device cuda was asked for, but PyTorch sees no GPU.")
    cuda = device != "cpu" and torch.cuda.is_available()
    if precision == "auto":
        # Without hardware support, bfloat16 is several times slower than float32.
        native = torch.cuda.is_bf16_supported(False) if cuda else torch.cpu._is_avx512_bf16_supported()
        precision = "bf16" if native else "float32"
    if cuda:
        torch.backends.cudnn.benchmark = True
    else:
        _reuse_freed_memory()
    nodes, per_node = cluster_shape()
    fabric = Fabric(
        accelerator="cuda" if cuda else "cpu",
        strategy="ddp" if nodes * per_node > 1 else "auto",
        devices=per_node,
        num_nodes=nodes,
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


def _reuse_freed_memory() -> None:
    """glibc returns each large tensor to the kernel, and faulting it back in can double a CPU step's time."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
