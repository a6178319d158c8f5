"""A feed-forward ONNX graph as a formula, in exact arithmetic on its stored weights. See docs/networks.md."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from pathlib import Path

import numpy as np
import onnx
from onnx.external_data_helper import load_external_data_for_model, uses_external_data
from onnx.inliner import inline_local_functions

from polyrelu_runtime.errors import InputError
from polyrelu_runtime.file.container import name_of, read_bytes
from polyrelu_runtime.function.formula import Builder
from polyrelu_runtime.function.problem import Box
from polyrelu_runtime.limits import MAX_OUTPUTS, MAX_VARIABLES

from ..limits import MAX_GRAPH_NODES, MAX_WEIGHTS
from ..reading import Reading
from ..source import is_compiled
from ..values import about
from .graph import FLOATS, run
from .tensors import DryRun, Nodes, Tensor

Shapes = dict[str, list[int]]  # of the inputs, with 0 for a batch of any size


def read_network(source: Path | bytes | onnx.ModelProto) -> Reading:
    """The variables are the inputs' elements for one point, and the outputs are its outputs' elements."""
    if not isinstance(source, Path | bytes):
        source = source.SerializeToString()
    data, name = read_bytes(source), name_of(source)
    if is_compiled(data, name):
        raise InputError(f"{name} is a compiled model; give the formula or the network that it was made from")
    label = "the network" if isinstance(source, bytes) else name
    with about(label):
        model = _whole(onnx.load_from_string(data), source)
        shapes = _input_shapes(model.graph)
        rows = _batch(model, shapes)
        shapes = {key: [shape[0] or 1, *shape[1:]] if shape else [] for key, shape in shapes.items()}
        sizes = [prod(shape) // rows for shape in shapes.values()]
        if sum(sizes) > MAX_VARIABLES:
            raise InputError(f"{sum(sizes):,} inputs pass the limit of {MAX_VARIABLES:,}")
        outputs = sum(output.size // rows for output in _trial(model, shapes, rows))
        if outputs > MAX_OUTPUTS:
            raise InputError(f"{outputs:,} outputs pass the limit of {MAX_OUTPUTS:,}")

    def make(build: Builder, inputs: Sequence[int], box: Box) -> list[int]:
        parts = zip(shapes.items(), np.split(np.array(inputs, float), np.cumsum(sizes)[:-1]), strict=True)
        with about(label):
            tensors = {key: np.resize(part, shape) for (key, shape), part in parts}  # the point, in each row
            made = run(model, tensors, Nodes(build, box))
            table = np.hstack([output.reshape(rows, -1) for output in made])
            if (table != table[0]).any():
                raise InputError(f"its {rows} rows are not treated alike; flatten its inputs to one row")
        return [int(node) for node in table[0]]

    return Reading(tuple(f"x{k}" for k in range(sum(sizes))), make, outputs, naming="invented")


def _whole(model: onnx.ModelProto, source: Path | bytes) -> onnx.ModelProto:
    """With the weights that lie beside its file, and with its own functions written out."""
    stored = model.graph.initializer
    if (weights := sum(prod(tensor.dims) for tensor in stored)) > MAX_WEIGHTS:
        raise InputError(f"{weights:,} weights pass the limit of {MAX_WEIGHTS:,}")
    if isinstance(source, bytes) and any(map(uses_external_data, stored)):
        raise InputError("its weights are in another file; give the model's path")
    try:
        if isinstance(source, Path):
            load_external_data_for_model(model, str(source.parent))
        model = inline_local_functions(model) if model.functions else model
    except (OSError, RuntimeError, ValueError, onnx.checker.ValidationError) as fault:
        raise InputError(f"cannot load all of it: {fault}") from fault
    if len(model.graph.node) > MAX_GRAPH_NODES:
        raise InputError(f"{len(model.graph.node):,} nodes pass the limit of {MAX_GRAPH_NODES:,}")
    return model


def _input_shapes(graph: onnx.GraphProto) -> Shapes:
    stored, shapes = {tensor.name for tensor in graph.initializer}, {}
    for value in graph.input:
        if value.name in stored:  # old files list their weights as inputs too
            continue
        kind = value.type.tensor_type
        shapes[value.name] = shape = [max(dim.dim_value, 0) for dim in kind.shape.dim]
        if kind.elem_type not in FLOATS:
            raise InputError(f"the input {value.name} is not a tensor of floats")
        if not kind.HasField("shape") or not all(shape[1:]):
            raise InputError(f"the input {value.name} needs a fixed size on each axis but the first")
    if not shapes or not graph.output:
        raise InputError("it needs an input and an output")
    return shapes


def _batch(model: onnx.ModelProto, shapes: Shapes) -> int:
    """How many points the inputs hold. A fixed first axis is a batch if the graph keeps its rows apart."""
    if any(shape[:1] == [0] for shape in shapes.values()):
        if all(shape[:1] == [0] for shape in shapes.values()):
            try:
                apart = _keeps_apart(model, {key: [2, *shape[1:]] for key, shape in shapes.items()}, 2)
            except InputError:  # some exporters fix a batch of one inside; any other fault shows again
                return 1
            if not apart:
                raise InputError("its outputs for one point depend on other points of the batch")
        return 1
    firsts = {shape[0] if len(shape) > 1 else 1 for shape in shapes.values()}
    rows = firsts.pop()
    return rows if rows > 1 and not firsts and _keeps_apart(model, shapes, rows) else 1


def _keeps_apart(model: onnx.ModelProto, shapes: Shapes, rows: int) -> bool:
    outputs = _trial(model, shapes, rows)
    return not any(output.size % rows or output.reshape(rows, -1)[0].any() for output in outputs)


def _trial(model: onnx.ModelProto, shapes: Shapes, rows: int) -> list[Tensor]:
    """The outputs, with 1 where they read an input's row after the first."""
    dry_run, tensors = DryRun(rows), {}
    for key, shape in shapes.items():
        dry_run.reserve(prod(shape))
        tensors[key] = (np.arange(prod(shape)) >= prod(shape) // rows).reshape(shape).astype(float)
    return run(model, tensors, dry_run)
