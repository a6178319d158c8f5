"""A network as an ONNX file, in the `mlp` or the `packed` layout."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from polyrelu_runtime.container import FOOTPRINT, IR_VERSION, MAX_BATCH, MAX_FILE_BYTES, OPSET, Layout
from polyrelu_runtime.errors import InputError, UnmetError
from polyrelu_runtime.network import Network

from .packing import pack

DENSE_BYTES = 64_000_000  # `auto` packs a network whose matrices are larger


def dense_bytes(network: Network) -> int:
    return sum(int(weight.shape[1]) * int(bias.nbytes) for weight, bias in network.layers)


def serialise(
    network: Network,
    metadata: Mapping[str, str],
    *,
    layout: Layout | Literal["auto"] = "auto",
    batch: int | None = None,
) -> bytes:
    """The file's bytes, which depend on the arguments alone. `batch` fixes the number of rows."""
    if layout not in ("auto", "mlp", "packed"):
        raise InputError(f"unknown layout {layout!r}; choose auto, mlp or packed")
    if batch is not None and not 1 <= batch <= MAX_BATCH:
        raise InputError(f"the batch size must be between 1 and {MAX_BATCH:,}, not {batch}")
    dense = dense_bytes(network)
    packed = layout == "packed" or (layout == "auto" and dense > DENSE_BYTES)
    # 1,000 bytes cover a layer's nodes and names.
    rest = sum(map(len, metadata.values())) + sum(1000 + bias.nbytes for _, bias in network.layers)
    if not packed and dense + rest > MAX_FILE_BYTES:
        raise UnmetError(
            f"the mlp layout would take {(dense + rest) / 1e9:,.1f} GB, and an ONNX file holds at most 2 GB; "
            "use --layout packed"
        )

    model = onnx.ModelProto(ir_version=IR_VERSION, producer_name="polyrelu")
    model.opset_import.append(helper.make_opsetid("", OPSET))
    graph = model.graph
    graph.name = "polyrelu"
    element = helper.np_dtype_to_tensor_dtype(np.dtype(network.dtype))
    inputs, outputs = int(network.layers[0].weight.shape[1]), len(network.layers[-1].bias)
    graph.input.append(helper.make_tensor_value_info("x", element, [batch or "batch", inputs]))
    graph.output.append(helper.make_tensor_value_info("y", element, [batch or "batch", outputs]))
    footprint = (_write_packed if packed else _write_mlp)(graph, network)
    graph.node[-1].output[0] = "y"
    helper.set_model_props(model, dict(sorted({**metadata, FOOTPRINT: str(footprint)}.items())))
    return bytes(model.SerializeToString())


def _emit(graph: onnx.GraphProto, op: str, *operands: str | NDArray[Any], **attributes: int) -> str:
    """Append a node, with its arrays as initializers, and return its output's name."""
    number, inputs = len(graph.node), []
    for operand in operands:
        if not isinstance(operand, str):
            graph.initializer.append(numpy_helper.from_array(operand, f"c{number}"))
        inputs.append(operand if isinstance(operand, str) else f"c{number}")
    graph.node.append(
        helper.make_node(op, inputs, [f"v{number}"], f"{op}{number}", None, None, None, **attributes)
    )
    return f"v{number}"


def _write_mlp(graph: onnx.GraphProto, network: Network) -> int:
    """Write the nodes, and return the most values that one point holds at once."""
    h = "x"
    for k, (weight, bias) in enumerate(network.layers):
        h = _emit(graph, "Relu", h) if k else h
        h = _emit(graph, "Add", _emit(graph, "MatMul", h, weight.T.toarray()), bias)
    return max(int(sum(weight.shape)) for weight, _ in network.layers)


def _write_packed(graph: onnx.GraphProto, network: Network) -> int:
    """Like `_write_mlp`. Values are [neurons, batch], so that a gather copies whole rows."""
    h, footprint = _emit(graph, "Transpose", "x"), 0
    for k, (weight, bias) in enumerate(network.layers):
        h = _emit(graph, "Relu", h) if k else h
        blocks, order = pack(weight)
        sums = [
            _emit(graph, "MatMul", values[:, None, :], _emit(graph, "Gather", h, columns))
            for columns, values in blocks
        ]
        h = _emit(graph, "Flatten", _emit(graph, "Concat", *sums, axis=0), axis=2)
        h = _emit(graph, "Add", _emit(graph, "Gather", h, order), bias[:, None])
        footprint = max(footprint, int(sum(weight.shape)) + sum(columns.size for columns, _ in blocks))
    _emit(graph, "Transpose", h)
    return footprint
