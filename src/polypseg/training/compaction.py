"""Shrinking an exported graph: 8-bit matrix products for a transformer, and 16-bit storage for the rest."""

from collections import Counter

import numpy as np
import onnx
from onnx import helper, numpy_helper

from polypseg.networks.loading import HALF, QUANTIZED, SCALE

_LARGE_MATRIX = 100_000
_LARGE_TENSOR = 256
# Up to here, AVX2's fastest 8-bit product cannot overflow, so ONNX Runtime uses it.
_LARGEST_WEIGHT = 64


def compact(model: onnx.ModelProto) -> None:
    """Rewrite `model` in place, with standard operators only."""
    graph = model.graph
    weights = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    uses = Counter(name for node in graph.node for name in node.input)
    # A linear layer is exported as MatMul(x, Transpose(weight)).
    transposed = {
        node.output[0]: node.input[0]
        for node in graph.node
        if node.op_type == "Transpose" and node.input[0] in weights and uses[node.input[0]] == 1
        if weights[node.input[0]].ndim == 2 and weights[node.input[0]].size > _LARGE_MATRIX
    }

    nodes = []
    for node in graph.node:
        if node.op_type == "MatMul" and node.input[1] in transposed:
            name = transposed[node.input[1]]
            weights[name + QUANTIZED], weights[name + SCALE] = _quantize(weights.pop(name).T)
            nodes += _integer_product(node.input[0], name, node.output[0])
        elif node.output[0] not in transposed:
            nodes.append(node)
    casts = []
    for name, weight in list(weights.items()):
        if weight.dtype == np.float32 and weight.ndim > 1 and weight.size > _LARGE_TENSOR:
            weights[name + HALF] = weights.pop(name).astype(np.float16)
            casts.append(helper.make_node("Cast", [name + HALF], [name], to=onnx.TensorProto.FLOAT))

    tensors = [numpy_helper.from_array(weight, name) for name, weight in weights.items()]
    graph.CopyFrom(helper.make_graph(casts + nodes, graph.name, graph.input, graph.output, tensors))


def _quantize(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whole numbers and one scale per output column."""
    scale = np.maximum(np.abs(matrix).max(axis=0), 1e-12) / np.float32(_LARGEST_WEIGHT)
    return np.rint(matrix / scale).astype(np.int8), scale


def _integer_product(x: str, weight: str, y: str) -> list[onnx.NodeProto]:
    """The pattern that ONNX Runtime fuses into one dynamically quantized product."""
    small, step, zero, product, wide, factor = (f"{y}:{part}" for part in ("q", "s", "z", "i", "f", "k"))
    return [
        helper.make_node("DynamicQuantizeLinear", [x], [small, step, zero]),
        helper.make_node("MatMulInteger", [small, weight + QUANTIZED, zero], [product]),
        helper.make_node("Cast", [product], [wide], to=onnx.TensorProto.FLOAT),
        helper.make_node("Mul", [step, weight + SCALE], [factor]),
        helper.make_node("Mul", [wide, factor], [y]),
    ]
