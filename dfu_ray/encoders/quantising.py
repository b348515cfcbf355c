"""Converting a transformer to an ONNX graph whose linear layers work in 8-bit integers."""

import io
import warnings
from collections.abc import Sequence

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from scipy.linalg import hadamard
from torch import Tensor, nn

from dfu_ray.encoders.int8 import INPUT, output_of, session_of
from dfu_ray.encoders.network import Embedder
from dfu_ray.encoders.weights import Readout

#: A layer whose inputs peak above this many times their root mean square stays in floating point.
_OUTLIER = 100
#: Inputs are turned by a Hadamard matrix in blocks of this many, and the weights alike. The product stays the same, but
#: no single large input sets the scale on which all are rounded.
_BLOCK = 32
_RUNTIME = "com.microsoft"


class _Readouts(nn.Module):
    def __init__(self, embedder: Embedder, readouts: Sequence[Readout]) -> None:
        super().__init__()
        self.model, self.embedder, self.readouts = embedder.model, embedder, readouts

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.embedder.one_pass(pixels, self.readouts).values())


def _exported(embedder: Embedder, readouts: Sequence[Readout], picture: np.ndarray) -> onnx.ModelProto:
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _Readouts(embedder, readouts).eval(),
            (torch.tensor(picture[None]),),
            file := io.BytesIO(),  # type: ignore[arg-type]
            input_names=[INPUT],
            output_names=list(map(output_of, readouts)),
            opset_version=20,
            dynamo=False,
        )
    return onnx.load_from_string(file.getvalue())


def _calm_inputs(model: onnx.ModelProto, names: list[str], probes: np.ndarray) -> dict[str, tuple[int, ...]]:
    """The shapes of those of the named tensors that have no outliers."""
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    session = session_of(model.SerializeToString())
    del model.graph.output[-len(names) :]
    shapes, wild = {}, set()
    for probe in probes:
        for name, x in zip(names, session.run(names, {INPUT: probe[None]}), strict=True):
            shapes[name] = x.shape
            wild |= {name} if np.abs(x).max() > _OUTLIER * np.sqrt(np.square(x).mean()) else set()
    return {name: shape for name, shape in shapes.items() if name not in wild}


def _rounded(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The integers, and each column's scale.

    Processors without VNNI add two neighbouring products in 16 bits, so two neighbouring weights share the 127 steps.
    """
    scales = np.maximum(np.abs(weights).max(axis=0), np.abs(weights[::2] + weights[1::2]).max(axis=0)) / 127 + 1e-12
    return np.round(weights / scales).astype(np.int8), scales.astype(np.float32)


def quantised(embedder: Embedder, readouts: Sequence[Readout], probes: np.ndarray) -> bytes:
    """A graph from one picture's bytes to each of the `readouts`."""
    model = _exported(embedder, readouts, probes[0])
    graph, turn = model.graph, (hadamard(_BLOCK) / np.sqrt(_BLOCK)).astype(np.float32)
    constants = {one.name: one for one in graph.initializer}

    def constant(name: str, values: np.ndarray) -> str:
        constants[name] = numpy_helper.from_array(values, name)
        return name

    def is_linear(node: onnx.NodeProto) -> bool:
        shape: Sequence[int] = (
            constants[node.input[1]].dims if node.op_type == "MatMul" and node.input[1] in constants else ()
        )
        return len(shape) == 2 and shape[0] % _BLOCK == 0

    calm, nodes = _calm_inputs(model, sorted({node.input[0] for node in graph.node if is_linear(node)}), probes[:2]), []
    for node in graph.node:
        if not is_linear(node) or node.input[0] not in calm:
            nodes.append(node)
            continue
        (x, name), own = node.input, node.output[0]
        weights = numpy_helper.to_array(constants[name])
        integers, scales = _rounded((turn @ weights.reshape(-1, _BLOCK, weights.shape[1])).reshape(weights.shape))
        rounded = constant(f"{name} int8", integers), constant(f"{name} scales", scales)
        nodes += [
            helper.make_node("Reshape", [x, constant("blocks", np.array([-1, _BLOCK]))], [f"{own} 1"]),
            helper.make_node("MatMul", [f"{own} 1", constant("turn", turn)], [f"{own} 2"]),
            helper.make_node("Reshape", [f"{own} 2", constant(f"{own} shape", np.array(calm[x]))], [f"{own} 3"]),
            helper.make_node("DynamicQuantizeMatMul", [f"{own} 3", *rounded], [own], domain=_RUNTIME),
        ]
    used = {name for node in nodes for name in node.input}
    kept = [one for name, one in constants.items() if name in used or f"{name} int8" not in constants]
    return helper.make_model(
        helper.make_graph(nodes, graph.name, graph.input, graph.output, kept),
        opset_imports=[*model.opset_import, helper.make_opsetid(_RUNTIME, 1)],
        ir_version=model.ir_version,
    ).SerializeToString()
