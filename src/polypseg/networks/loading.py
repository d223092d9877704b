"""A trained model back in PyTorch, from a run folder or from the ONNX file that also serves prediction."""

from pathlib import Path

import onnx
import torch
from google.protobuf.message import DecodeError
from onnx import numpy_helper
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from torch import Tensor

from polypseg.errors import PolypsegError, UsageError, name_some
from polypseg.model_info import METADATA_KEY, SHIPPED, ModelInfo, ModelSource, locate_model
from polypseg.networks.base import NetworkSettings
from polypseg.networks.model import Model
from polypseg.networks.registry import build, parse_settings, require_named

# In an ONNX file a weight is stored under its PyTorch name, or compactly under these endings.
HALF, QUANTIZED, SCALE = ":float16", ":int8", ":scale"
PREFIX = "network."


def load_model(source: ModelSource, named: NetworkSettings | None = None) -> Model:
    """A shipped name, a run folder, or an .onnx or .safetensors file, in evaluation mode. Nothing is fetched.

    `named` is the network of the user's recipe: the only code of their own that may be imported.
    """
    path = locate_model(source, "model.safetensors")
    tensors, metadata = read_safetensors(path) if path.suffix == ".safetensors" else _read_onnx(path)
    model = model_from(tensors, ModelInfo.from_json(metadata, path), path, named)
    model.shipped_as = str(source) if source in SHIPPED else None
    return model


def model_from(tensors: dict[str, Tensor], info: ModelInfo, path: Path, named: NetworkSettings | None) -> Model:
    """Refuses weights that are missing, misshapen or not numbers."""
    try:
        settings = parse_settings(info.network)
    except ValidationError:
        raise UsageError(f"{path} describes a network that this polypseg does not know.") from None
    require_named(settings, named, path)
    network = build(settings, info.size)
    own = network.state_dict()
    faulty = [name for name in own if name in tensors and not _fits(tensors[name], own[name])]
    missing = [name for name in own if name not in tensors and own[name].is_floating_point()]
    if not faulty:
        network.load_state_dict({name: tensors[name] for name in own if name in tensors}, strict=False)
    model = Model(network, info).eval()
    # An ONNX graph leaves out what only training uses, such as side heads; those start afresh.
    if faulty or (missing and (path.suffix == ".safetensors" or _prediction_needs(model, missing))):
        raise UsageError(f"{path} has missing or faulty weights, among {name_some(faulty or missing)}.")
    return model


def _fits(stored: Tensor, own: Tensor) -> bool:
    return stored.shape == own.shape and bool(stored.isfinite().all())


@torch.no_grad()
def _prediction_needs(model: Model, names: list[str]) -> bool:
    """Whether any of these weights reaches the output: NaN in their place shows it."""
    own = model.network.state_dict()
    spoilt = {name: torch.full_like(own[name], torch.nan) for name in names}
    images = torch.zeros(1, 3, model.info.size, model.info.size)
    return not torch.func.functional_call(model.network, spoilt, images)[-1].isfinite().all()


def read_safetensors(path: Path) -> tuple[dict[str, Tensor], str | None]:
    try:
        with safe_open(path, "pt") as file:
            names = file.keys()
            # Copies, since Windows cannot replace a file while tensors still map it.
            return {name: file.get_tensor(name).clone() for name in names}, (file.metadata() or {}).get(METADATA_KEY)
    except SafetensorError as error:
        raise PolypsegError(f"Cannot read {path}: {error}.") from error


def _read_onnx(path: Path) -> tuple[dict[str, Tensor], str | None]:
    try:
        model = onnx.load_from_string(path.read_bytes())
    except DecodeError:
        raise UsageError(f"{path} is not an ONNX model.") from None
    stored = {each.name: torch.tensor(numpy_helper.to_array(each)) for each in model.graph.initializer}
    tensors = {}
    for name, tensor in stored.items():
        if name.endswith(QUANTIZED):
            name = name.removesuffix(QUANTIZED)
            if name + SCALE in stored and stored[name + SCALE].shape == tensor.shape[1:]:
                tensors[name] = (tensor * stored[name + SCALE]).T
        elif not name.endswith(SCALE):
            tensors[name.removesuffix(HALF)] = tensor
    # The exporter stores equal weights once, and gives the others as aliases.
    for node in model.graph.node:
        if node.op_type == "Identity" and node.input[0] in tensors:
            tensors[node.output[0]] = tensors[node.input[0]]
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    return {name.removeprefix(PREFIX): tensor for name, tensor in tensors.items()}, metadata.get(METADATA_KEY)
