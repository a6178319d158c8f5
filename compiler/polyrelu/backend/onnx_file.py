"""A network as an ONNX file, in the `mlp` or the `packed` layout."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from polyrelu_runtime.errors import InputError, UnmetError
from polyrelu_runtime.file.container import (
    DIGEST,
    DIGEST_LENGTH,
    FOOTPRINT,
    IR_VERSION,
    MAX_BATCH,
    MAX_FILE_BYTES,
    OPSET,
    Layout,
    digest,
    schema,
)
from polyrelu_runtime.file.network import Network

from .packing import FEW_TERMS, LONG_RUN, Places, SumBlock, pack

if TYPE_CHECKING:
    from onnx import GraphProto

DENSE_BYTES = 64_000_000  # `auto` packs a network whose matrices are larger
MAX_PIECES = 32
ELEMENTS = {
    "float32": schema.TensorProto.FLOAT,
    "float64": schema.TensorProto.DOUBLE,
    "int32": schema.TensorProto.INT32,
    "int64": schema.TensorProto.INT64,
}


def dense_bytes(network: Network) -> int:
    return sum(int(weight.shape[1]) * int(bias.nbytes) for weight, bias in network.layers)


def serialise(
    network: Network,
    metadata: Mapping[str, str],
    *,
    layout: Layout | Literal["auto"] = "auto",
    batch: int | None = None,
) -> bytes:
    """The file's bytes, which depend on the arguments alone. `batch` fixes the number of rows.

    They end in a digest, for which `load` trusts any claim in `metadata`. So save only what is proven.
    """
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

    model = schema.ModelProto(ir_version=IR_VERSION, producer_name="polyrelu")
    model.opset_import.add(domain="", version=OPSET)
    graph = model.graph
    graph.name = "polyrelu"
    inputs, outputs = int(network.layers[0].weight.shape[1]), len(network.layers[-1].bias)
    rows = {"dim_value": batch} if batch else {"dim_param": "batch"}
    for ports, name, width in ((graph.input, "x", inputs), (graph.output, "y", outputs)):
        tensor = {"elem_type": ELEMENTS[network.dtype], "shape": {"dim": [rows, {"dim_value": width}]}}
        ports.add(name=name, type={"tensor_type": tensor})
    footprint = (_write_packed if packed else _write_mlp)(graph, network)
    graph.node[-1].output[0] = "y"
    entries = {key: text for key, text in metadata.items() if key != DIGEST} | {FOOTPRINT: str(footprint)}
    for key, text in [*sorted(entries.items()), (DIGEST, "0" * DIGEST_LENGTH)]:
        model.metadata_props.add(key=key, value=text)
    data: bytes = model.SerializeToString()  # in the order of the fields' numbers, so the metadata is last
    return data[:-DIGEST_LENGTH] + digest(data)


def _emit(graph: GraphProto, op: str, *operands: str | NDArray[Any], axis: int | None = None) -> str:
    """Append a node, with its arrays as initializers, and return its output's name."""
    number, inputs = len(graph.node), []
    for operand in operands:
        if isinstance(operand, str):
            inputs.append(operand)
        else:
            inputs.append(f"c{len(graph.initializer)}")
            element, data = ELEMENTS[operand.dtype.name], operand.astype(operand.dtype.newbyteorder("<"))
            graph.initializer.add(
                name=inputs[-1], dims=data.shape, data_type=element, raw_data=data.tobytes()
            )
    node = graph.node.add(op_type=op, input=inputs, output=[f"v{number}"], name=f"{op}{number}")
    if axis is not None:
        node.attribute.add(name="axis", i=axis, type=schema.AttributeProto.INT)
    return f"v{number}"


def _mistaken_for(value: int, constants: NDArray[np.floating]) -> bool:
    """Whether the constants differ from `value`, but not in float32.

    The optimisers of onnxruntime and tract compare in float32 when they delete x + 0 and x * 1.
    """
    with np.errstate(all="ignore"):
        return bool((constants.astype(np.float32) == value).all() and (constants != value).any())


def _adder(bias: NDArray[np.floating]) -> str:
    """Sum means the same, and onnxruntime leaves it alone. It only deletes an Add of one number."""
    return "Sum" if len(bias) == 1 and _mistaken_for(0, bias) else "Add"


def _write_mlp(graph: GraphProto, network: Network) -> int:
    """Write the nodes, and return the most values that one point holds at once."""
    h = "x"
    for k, (weight, bias) in enumerate(network.layers):
        h = _emit(graph, "Relu", h) if k else h
        h = _emit(graph, "MatMul", h, weight.T.toarray())
        is_output = k == network.depth - 1  # which onnxruntime never deletes
        h = _emit(graph, "Add" if is_output else _adder(bias), h, bias)
    return max(int(sum(weight.shape)) for weight, _ in network.layers)


def _write_packed(graph: GraphProto, network: Network) -> int:
    """Like `_write_mlp`. Values are [neurons, batch], so that slices and gathers copy whole rows."""
    h, footprint = _emit(graph, "Transpose", "x"), 0
    for k, (weight, bias) in enumerate(network.layers):
        h = _emit(graph, "Relu", h) if k else h
        blocks, order = pack(weight)
        sums = [_write_block(graph, h, block) for block in blocks]
        sizes = [len(block.columns) for block in blocks]
        h = _emit(graph, _adder(bias), _write_order(graph, sums, sizes, order), bias[:, None])
        footprint = max(footprint, int(sum(weight.shape)) + sum(block.columns.size for block in blocks))
    _emit(graph, "Transpose", h)
    return footprint


def _write_block(graph: GraphProto, h: str, block: SumBlock) -> str:
    rows, terms = block.columns.shape
    # A batched MatMul has a fixed cost for each row, and Mul and Add have one for each term.
    quicker = terms > FEW_TERMS or (terms > 2 and rows < 16 * terms)
    if quicker or any(_mistaken_for(1, factors) or _mistaken_for(0, factors) for factors in block.values.T):
        products = _emit(graph, "MatMul", block.values[:, None, :], _emit(graph, "Gather", h, block.columns))
        return _emit(graph, "Flatten", products, axis=2)
    total = ""
    for columns, values in zip(block.columns.T, block.values.T, strict=True):
        term = _write_rows(graph, h, columns)
        term = term if (values == 1).all() else _emit(graph, "Mul", term, values[:, None])
        total = _emit(graph, "Add", total, term) if total else term
    return total


def _write_rows(graph: GraphProto, value: str, rows: Places) -> str:
    if (np.diff(rows) == 1).all():
        return _emit(graph, "Slice", value, rows[:1], rows[-1:] + 1)
    return _emit(graph, "Gather", value, rows)


def _write_order(graph: GraphProto, sums: list[str], sizes: list[int], order: Places) -> str:
    """Give each neuron its sum: by joining a few slices of the blocks, or else by one gather."""
    starts = np.cumsum([0, *sizes])
    block = np.searchsorted(starts, order, "right") - 1
    breaks = np.flatnonzero((np.diff(order) != 1) | (np.diff(block) != 0)) + 1
    if len(breaks) >= min(MAX_PIECES, len(sums) + len(order) // LONG_RUN):
        return _emit(graph, "Gather", _emit(graph, "Concat", *sums, axis=0), order)
    pieces = [
        sums[k] if len(rows) == sizes[k] else _write_rows(graph, sums[k], rows - int(starts[k]))
        for k, rows in zip(block[np.r_[0, breaks]], np.split(order, breaks), strict=True)
    ]
    return _emit(graph, "Concat", *pieces, axis=0)
