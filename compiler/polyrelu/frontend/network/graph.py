"""Runs a graph's nodes in order. onnx's own evaluator moves elements about, and works out shapes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from polyrelu_runtime.errors import InputError

from ..document import brief
from .operators import OPERATORS, Call
from .tensors import DryRun, Tensor

FLOATS = (TensorProto.FLOAT16, TensorProto.FLOAT, TensorProto.DOUBLE)
LEAST_OPSET = 7  # before it, broadcasting had other rules
_MOVERS = {
    *("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Concat", "Split", "Slice"),
    *("Expand", "Tile", "Gather", "GatherElements", "GatherND", "DepthToSpace", "SpaceToDepth", "Shape"),
    *("Size", "Pad", "Trilu", "ScatterND", "ai.onnx.ml.ArrayFeatureExtractor"),
}
_CASTS = ("Cast", "CastLike")
_ON_INTEGERS = {
    "Constant",
    "ConstantOfShape",
    "Range",
    "Mod",
    "Equal",
    "Not",
    "And",
    "Or",
    *_CASTS,
    *OPERATORS,
}
_LABELS = ("ArgMax", "ai.onnx.ml.ZipMap")


def run(model: onnx.ModelProto, inputs: Mapping[str, Tensor], tensors: DryRun) -> list[Tensor]:
    """The graph's outputs. A fault names its node."""
    graph, values = model.graph, dict(inputs)
    opsets = {_domain(entry.domain): entry.version for entry in model.opset_import}
    if opsets.get("", LEAST_OPSET) < LEAST_OPSET:
        raise InputError(f"its opset is below {LEAST_OPSET}; raise it with onnx.version_converter")
    readers = Counter(
        [*(name for node in graph.node for name in node.input), *(y.name for y in graph.output)]
    )
    try:
        for stored in graph.initializer:
            place = f"the tensor {brief(stored.name)}"
            values[stored.name] = _held(numpy_helper.to_array(stored), tensors)
        for k, node in enumerate(graph.node):
            place = f"node {brief(node.name) if node.name else k} ({node.op_type[:40]})"
            operands = [_value(values, name) if name else None for name in node.input]
            made = _apply(node, operands, opsets, tensors, [readers[name] == 1 for name in node.input])
            values.update(zip(node.output, made, strict=False))
    except InputError as fault:
        raise InputError(f"{place}: {fault}") from None
    except MemoryError:
        raise
    except Exception as fault:  # numpy and onnx refuse shapes and attributes in many ways
        raise InputError(f"{place} is malformed: {str(fault)[:300]}") from fault
    outputs = [_value(values, output.name) for output in graph.output]
    for declared, output in zip(graph.output, outputs, strict=True):
        if not _is_real(output) or not np.isfinite(output).all():
            raise InputError(f"the output {declared.name} does not hold finite floats")
    return outputs


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


def _is_real(x: Tensor | None) -> bool:
    return x is not None and x.dtype == float


def _value(values: Mapping[str, Tensor], name: str) -> Tensor:
    if name not in values:
        raise InputError(f"nothing gives {brief(name)} before it is needed")
    return values[name]


def _held(values: Tensor, tensors: DryRun) -> Tensor:
    """Floats as constant nodes, and integers as they are."""
    if values.dtype in (np.float16, np.float32, np.float64):
        return tensors.constant(values.astype(float))
    if values.dtype.kind not in "iub" or values.dtype.names:
        raise InputError(f"its type, {values.dtype}, is not read")
    return values


def _apply(
    node: onnx.NodeProto, operands: list[Any], opsets: dict[str, int], tensors: DryRun, unshared: list[bool]
) -> Sequence[Tensor]:
    domain = _domain(node.domain)
    name = f"{domain}.{node.op_type}" if domain else node.op_type
    real = any(map(_is_real, operands))
    if name not in {*_MOVERS, *_CASTS, *(OPERATORS if real else _ON_INTEGERS)}:
        hint = "; a class label jumps, so keep only the scores, as onnx.utils.extract_model can"
        raise InputError(f"the operator {name[:80]} is not supported{hint if name in _LABELS else ''}")
    schema = onnx.defs.get_schema(node.op_type, opsets[domain], domain)
    defaults = {key: each.default_value for key, each in schema.attributes.items() if each.default_value.type}
    given = {attribute.name: attribute for attribute in node.attribute}
    if unknown := given.keys() - schema.attributes.keys():
        raise InputError(f"it has an unknown attribute, {brief(min(unknown))}")
    attributes = {key: helper.get_attribute_value(each) for key, each in (defaults | given).items()}
    if name in _CASTS and real:
        x, *like = operands
        if not (_is_real(like[0]) if like else attributes["to"] in FLOATS):
            raise InputError("a cast of real values to this type is not supported")
        return [x if _is_real(x) else tensors.constant(x)]
    if not real:
        return [_held(values, tensors) for values in _evaluated(node, schema, operands, opsets, tensors)]
    if name in _MOVERS:
        if attributes.get("value") or attributes.get("reduction", b"none") != b"none":
            raise InputError("it is supported only where it moves values, or fills in zeros")
        zero = tensors.constant(0.0)  # node numbers count from this one, for the operators that fill in zeros
        shifted = [x - zero if _is_real(x) else x for x in operands]
        return [x + zero if _is_real(x) else x for x in _evaluated(node, schema, shifted, opsets, tensors)]
    numbers = 1 if name.startswith(("Reduce", "Dropout")) else len(operands)  # the rest are axes and flags
    operands[:numbers] = (x if x is None or _is_real(x) else tensors.constant(x) for x in operands[:numbers])
    call = Call(tensors, attributes, schema.since_version, sum(map(bool, node.output)), unshared)
    result = OPERATORS[name](call, *operands)
    return result if isinstance(result, tuple) else [result]


def _evaluated(
    node: onnx.NodeProto, schema: Any, operands: list[Any], opsets: dict[str, int], tensors: DryRun
) -> list[Tensor]:
    """The outputs' sizes are inferred first, since a short graph can ask for a huge tensor."""
    feed = {name: np.asarray(x) for name, x in zip(node.input, operands, strict=True) if name}
    types = {
        name: helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in feed.items()
    }
    integers = {name: numpy_helper.from_array(x) for name, x in feed.items() if not _is_real(x)}
    for kind in onnx.shape_inference.infer_node_outputs(schema, node, types, integers).values():
        tensors.reserve(prod(max(dim.dim_value, 1) for dim in kind.tensor_type.shape.dim))
    single = helper.make_node(node.op_type, node.input, node.output, domain=schema.domain)
    single.attribute.extend(node.attribute)
    outputs = [helper.make_empty_tensor_value_info(name) for name in node.output]
    graph = helper.make_graph(
        [single], "step", [helper.make_value_info(*pair) for pair in types.items()], outputs
    )
    with np.errstate(all="raise"):
        return list(map(np.asarray, ReferenceEvaluator(graph, opsets).run(None, feed)))
