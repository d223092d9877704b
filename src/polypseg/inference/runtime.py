"""Running a network on the CPU with ONNX Runtime, and choosing between that and a GPU."""

import os
import shutil
from pathlib import Path
from typing import Protocol

import numpy as np

from polypseg.errors import OwnCodeError, PolypsegError, UsageError, has_extra, require_extra
from polypseg.model_info import METADATA_KEY, ModelInfo

# ONNX Runtime starts its telemetry as it is imported, so this has to come first.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

onnxruntime.disable_telemetry_events()


class Runtime(Protocol):
    """Maps one framed (size, size, 3) uint8 image to (h, w) float32 logits. Threads may share it."""

    info: ModelInfo
    device: str

    def __call__(self, frame: np.ndarray) -> np.ndarray: ...


def open_session(path: Path, threads: int, profile: Path | None = None) -> onnxruntime.InferenceSession:
    """With `profile`, the graph runs as it is written, and each node is logged to a file whose name starts so."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    # Idle threads would otherwise spin, and take the cores from decoding and encoding.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # Without this, 8-bit products overflow on x86 processors that lack VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    # PyTorch's exporter keeps the weights in a second file.
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(path.parent))
    if profile:
        options.enable_profiling, options.profile_file_prefix = True, str(profile)
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.add_session_config_entry("session.disable_prepacking", "1")  # which would hide the weights' shapes
    try:
        return onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise UsageError(f"{path} is not an ONNX model that can be loaded ({error}).") from None


class OnnxRuntime:
    device = "cpu"

    def __init__(self, path: Path, threads: int) -> None:
        self._path, self._session = path, open_session(path, threads)
        self.info = ModelInfo.from_json(self._session.get_modelmeta().custom_metadata_map.get(METADATA_KEY), path)

    def __call__(self, frame: np.ndarray) -> np.ndarray:
        try:
            return self._session.run(None, {"frames": frame[None]})[0][0, 0]
        except Exception as error:
            raise PolypsegError(f"The model {self._path} is faulty ({error}).") from None


def resolve_device(device: str) -> str:
    """Either "cpu" or "cuda". A machine without NVIDIA's driver never pays for importing torch to find out."""
    if device not in {"auto", "cpu", "cuda"}:
        raise UsageError(f"The device is auto, cpu or cuda, not {device!r}.")
    if device == "cpu" or (device == "auto" and not (shutil.which("nvidia-smi") and has_extra("train"))):
        return "cpu"
    require_extra("train")
    from polypseg.inference.torch_runtime import usable_device

    return usable_device(device)


def open_runtime(path: Path, device: str, workers: int, threads: int) -> Runtime:
    if resolve_device(device) == "cuda":
        from polypseg.inference.torch_runtime import CudaRuntime, fall_back
        from polypseg.networks.loading import load_model

        try:
            return CudaRuntime(load_model(path), workers)
        except (RuntimeError, OwnCodeError) as error:  # the first for too little memory, say
            fall_back(device, error)
    return OnnxRuntime(path, threads)
