"""Reads a network from an ONNX file, trusting nothing in it.

Everything here is an allow-list: of protobuf fields, of operators, and of the order in which they come.
So a file that is accepted means, in ONNX's own terms, exactly the network that is returned.
"""

from __future__ import annotations

from collections import Counter, deque
from dataclasses import dataclass
from itertools import islice
from math import prod
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.unknown_fields import UnknownFieldSet
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from ..errors import ProofError
from ..limits import MAX_DEPTH, MAX_NONZEROS, MAX_VARIABLES
from .container import IR_VERSION, MAX_BATCH, OPSET, Layout, ModelSource, name_of, parse, read_bytes, schema
from .network import Layer, Network

FLOATS: dict[int, str] = {schema.TensorProto.FLOAT: "<f4", schema.TensorProto.DOUBLE: "<f8"}
ELEMENTS = FLOATS | {schema.TensorProto.INT32: "<i4"}
# Terms that a packed graph may copy, for each byte of its file. The writer's need up to about 8.
COPIES_PER_BYTE = 16
# The only fields that each kind of message may set, besides labels.
LABELS = {"name", "doc_string", "producer_name", "producer_version", "model_version"}
FIELDS = {
    "ModelProto": {"ir_version", "opset_import", "graph", "metadata_props", "domain"},
    "OperatorSetIdProto": {"domain", "version"},
    "StringStringEntryProto": {"key", "value"},
    "GraphProto": {"node", "initializer", "input", "output"},
    "NodeProto": {"op_type", "domain", "input", "output", "attribute"},
    "AttributeProto": {"type", "i"},
    "TensorProto": {"dims", "data_type", "raw_data"},
    "ValueInfoProto": {"type"},
    "TypeProto": {"tensor_type"},
    "Tensor": {"elem_type", "shape"},
    "TensorShapeProto": {"dim"},
    "Dimension": {"dim_value", "dim_param"},
}


@dataclass(frozen=True)
class ModelFile:
    network: Network
    metadata: dict[str, str]
    layout: Layout
    batch: int | None  # the fixed number of rows, if there is one

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of inputs and outputs."""
        return int(self.network.layers[0].weight.shape[1]), len(self.network.layers[-1].bias)


def read(source: ModelSource) -> ModelFile:
    """Raises InputError for what is not ONNX, and ProofError for a graph in neither layout."""
    data = read_bytes(source)
    model = parse(data, name_of(source))
    _check_fields(model)
    _require(model.ir_version == IR_VERSION, f"its IR version is {model.ir_version}, not {IR_VERSION}")
    opsets = [(opset.domain, opset.version) for opset in model.opset_import]
    _require(opsets == [("", OPSET)], f"it must import the standard opset {OPSET} and no other")
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    _require(len(metadata) == len(model.metadata_props), "a metadata key is given twice")

    element, rows, inputs = _signature(model.graph.input, "input", "x")
    graph = _Graph(model.graph, element, len(data))
    layout: Layout = "packed" if graph.next_is("Transpose") else "mlp"
    network = _read_network(graph, layout, inputs)
    declared = _signature(model.graph.output, "output", "y")
    computed = element, rows, len(network.layers[-1].bias)
    _require(declared == computed, "the output's declared dtype or shape is not the one computed")
    return ModelFile(network, metadata, layout, rows if isinstance(rows, int) else None)


def _require(condition: object, cause: str) -> None:
    if not condition:
        raise ProofError(f"the file is not a plain ReLU network: {cause}")


def _check_fields(message: Any) -> None:
    kind = message.DESCRIPTOR.name
    _require(not len(UnknownFieldSet(message)), f"a {kind} has a field that ONNX does not define")
    for field, value in message.ListFields():
        _require(field.name in FIELDS[kind] or field.name in LABELS, f"a {kind} sets {field.name}")
        if field.type == field.TYPE_MESSAGE:
            for child in [value] if hasattr(value, "ListFields") else value:
                _check_fields(child)
        elif field.type == field.TYPE_STRING:  # protobuf hands over bytes where they are not UTF-8
            texts = [value] if isinstance(value, str | bytes) else value
            _require(all(isinstance(text, str) for text in texts), f"a {kind}'s {field.name} is not UTF-8")


def _signature(values: Any, role: str, name: str) -> tuple[int, int | str, int]:
    """The element type, the rows (a number or a symbol) and the columns of the one input or output."""
    _require([value.name for value in values] == [name], f"it must have just one {role}, named {name}")
    tensor = values[0].type.tensor_type
    _require(tensor.elem_type in FLOATS, f"the {role} is neither float32 nor float64")
    _require(len(tensor.shape.dim) == 2, f"the {role} is not a matrix")
    rows, columns = tensor.shape.dim
    _require(rows.dim_param or 0 < rows.dim_value <= MAX_BATCH, f"the {role}'s batch size is out of range")
    _require(0 < columns.dim_value <= MAX_NONZEROS, f"the {role}'s number of columns is out of range")
    return tensor.elem_type, rows.dim_param or rows.dim_value, columns.dim_value


class _Graph:
    """Hands out the nodes in order, and each initializer once."""

    def __init__(self, graph: Any, element: int, file_bytes: int) -> None:
        names = ["", "x", *(tensor.name for tensor in graph.initializer)]
        names += [name for node in graph.node for name in node.output]
        _require(len(set(names)) == len(names), "a value's name is empty or is defined twice")
        self.nodes = deque(graph.node)
        self.tensors = {tensor.name: tensor for tensor in graph.initializer}
        self.element = element
        copies = min(MAX_VARIABLES + COPIES_PER_BYTE * file_bytes, 10 * MAX_NONZEROS)
        self.limits = {"weights and biases": MAX_NONZEROS, "copies": copies}
        self.spent = Counter[str]()

    def next_is(self, *ops: str) -> bool:
        return tuple(node.op_type for node in islice(self.nodes, len(ops))) == ops

    def take(self, op: str, *operands: str | None, **attributes: int) -> tuple[str, list[str]]:
        """Match the next node. Returns its output, and its operands in the places that are given as None."""
        _require(self.nodes, f"the graph ends where {op} should come")
        node = self.nodes.popleft()
        label = f"node {node.name[:40]!r}"
        _require(node.op_type == op, f"{label} has the operator {node.op_type[:40]!r} where {op} should come")
        _require(not node.domain, f"{label} is from the domain {node.domain[:40]!r}")
        found = [(attribute.name, attribute.type, attribute.i) for attribute in node.attribute]
        wanted = [(name, schema.AttributeProto.INT, value) for name, value in attributes.items()]
        _require(found == wanted, f"{label} has an unknown or missing attribute")
        _require(len(node.input) == len(operands), f"{label} has the wrong number of inputs")
        _require(len(node.output) == 1, f"{label} has the wrong number of outputs")
        wired = all(want in (None, name) for want, name in zip(operands, node.input, strict=True))
        _require(wired, f"{label} does not read the value before it")
        return node.output[0], [name for want, name in zip(operands, node.input, strict=True) if want is None]

    def array(self, name: str, element: int, shape: tuple[int | None, ...]) -> NDArray[Any]:
        """An initializer of just this type and shape, so nothing broadcasts. None is any length."""
        label = f"the operand {name[:40]!r}"
        _require(name in self.tensors, f"{label} is not an initializer, or is used twice")
        tensor, dtype = self.tensors.pop(name), np.dtype(ELEMENTS[element])
        _require(tensor.data_type == element, f"{label} does not have the dtype {dtype.name}")
        dims, raw = list(tensor.dims), tensor.raw_data
        _require(len(dims) == len(shape), f"{label} has the wrong shape")
        fits = all(dim > 0 and want in (None, dim) for want, dim in zip(shape, dims, strict=True))
        _require(fits, f"{label} has the wrong shape")
        _require(len(raw) == prod(dims) * dtype.itemsize, f"{label} has the wrong number of bytes")
        return np.frombuffer(raw, dtype).reshape(dims)

    def weights(self, name: str, *shape: int | None) -> NDArray[np.floating]:
        values = self.array(name, self.element, shape)
        _require(np.isfinite(values).all(), f"a weight in {name[:40]!r} is not finite")
        return values

    def indices(self, name: str, limit: int, *shape: int | None) -> NDArray[np.int32]:
        values = self.array(name, schema.TensorProto.INT32, shape)
        _require(values.min() >= 0 and values.max() < limit, f"an index in {name[:40]!r} is out of range")
        return values

    def spend(self, kind: str, count: int) -> None:
        """A small file can describe a huge network, so count each part before it is made."""
        self.spent[kind] += count
        _require(
            self.spent[kind] <= self.limits[kind], f"it passes the limit of {self.limits[kind]:,} {kind}"
        )


def _read_network(graph: _Graph, layout: Layout, width: int) -> Network:
    packed = layout == "packed"
    h = graph.take("Transpose", "x")[0] if packed else "x"
    layers = []
    while True:
        h, weight = (_packed_product if packed else _dense_product)(graph, h, width)
        width = weight.shape[0]
        h, (name,) = graph.take("Sum" if graph.next_is("Sum") else "Add", h, None)
        bias = graph.weights(name, width, 1) if packed else graph.weights(name, width)
        layers.append(Layer(weight, bias.flatten()))
        _require(len(layers) <= MAX_DEPTH, f"it passes the limit of {MAX_DEPTH:,} layers")
        if not graph.nodes or (packed and graph.next_is("Transpose")):
            break
        h, _ = graph.take("Relu", h)
    if packed:
        h, _ = graph.take("Transpose", h)
    _require(h == "y" and not graph.nodes, "the output is not the last layer")
    _require(not graph.tensors, "an initializer is not used")
    return Network(tuple(layers))


def _dense_product(graph: _Graph, h: str, width: int) -> tuple[str, csr_array]:
    """h is [batch, width]."""
    product, (name,) = graph.take("MatMul", h, None)
    matrix = graph.weights(name, width, None)
    graph.spend("weights and biases", int(np.count_nonzero(matrix)) + matrix.shape[1])
    return product, csr_array(matrix.T)


class _Sums(NamedTuple):
    """A value of shape [n, batch], whose row i is the sum of the products values[i] * h[columns[i]]."""

    columns: NDArray[np.int32]
    values: NDArray[np.floating]


def _packed_product(graph: _Graph, h: str, width: int) -> tuple[str, csr_array]:
    """h is [width, batch]. Blocks of sums are made from it and joined; then the neurons may pick theirs."""
    graph.spend("copies", width)
    known = {h: _Sums(np.arange(width, dtype=np.int32)[:, None], np.ones((width, 1), FLOATS[graph.element]))}
    while not graph.next_is("Concat"):
        name, sums = _packed_step(graph, h, known)
        known[name] = sums
    h, names = graph.take("Concat", *[None] * len(graph.nodes[0].input), axis=0)
    blocks = []
    for columns, values in _operands(known, names):
        graph.spend("copies", columns.size)
        rows, places = np.nonzero(values)
        blocks.append(csr_array((values[rows, places], (rows, columns[rows, places])), (len(columns), width)))
        _require(blocks[-1].nnz == len(rows), "a sum reads one neuron twice")
    stacked = vstack(blocks, format="csr")
    order = np.arange(stacked.shape[0], dtype=np.int32)
    if graph.next_is("Gather"):
        h, (name,) = graph.take("Gather", h, None)
        order = graph.indices(name, len(order), None)
    graph.spend("weights and biases", int(np.diff(stacked.indptr)[order].sum()) + len(order))
    return h, stacked[order]


def _packed_step(graph: _Graph, h: str, known: dict[str, _Sums]) -> tuple[str, _Sums]:
    """Only exact copies are ever multiplied, so each product is rounded once, as in a dense layer."""
    if graph.next_is("Gather", "MatMul"):
        gathered, (name,) = graph.take("Gather", h, None)  # [n, k, batch]
        columns = graph.indices(name, len(known[h].columns), None, None)
        product, (name,) = graph.take("MatMul", None, gathered)  # [n, 1, batch]
        values = graph.weights(name, len(columns), 1, columns.shape[1])[:, 0]
        graph.spend("copies", columns.size)
        return graph.take("Flatten", product, axis=2)[0], _Sums(columns, values)
    if graph.next_is("Gather"):
        result, (name,) = graph.take("Gather", h, None)
        rows = graph.indices(name, len(known[h].columns), None)
        graph.spend("copies", len(rows))
        return result, _Sums(known[h].columns[rows], known[h].values[rows])
    if graph.next_is("Slice"):
        result, (source, *names) = graph.take("Slice", None, None, None)
        (sums,) = _operands(known, [source])
        start, end = (graph.indices(name, len(sums.columns) + 1, 1)[0] for name in names)
        _require(start < end, f"the slice {result[:40]!r} is empty")
        graph.spend("copies", int(end - start) * sums.columns.shape[1])
        return result, _Sums(sums.columns[start:end], sums.values[start:end])
    if graph.next_is("Mul"):
        result, (source, name) = graph.take("Mul", None, None)
        (sums,) = _operands(known, [source])
        graph.spend("copies", sums.columns.size)
        _require(sums.values.shape[1] == 1 and (sums.values == 1).all(), "a sum or a product is multiplied")
        return result, _Sums(sums.columns, graph.weights(name, len(sums.columns), 1))
    result, names = graph.take("Add", None, None)
    a, b = _operands(known, names)
    _require(len(a.columns) == len(b.columns), f"the terms of {result[:40]!r} differ in shape")
    graph.spend("copies", a.columns.size + b.columns.size)
    return result, _Sums(np.hstack([a.columns, b.columns]), np.hstack([a.values, b.values]))


def _operands(known: dict[str, _Sums], names: list[str]) -> list[_Sums]:
    _require(names and all(name in known for name in names), "a node reads a value from outside its layer")
    return [known[name] for name in names]
