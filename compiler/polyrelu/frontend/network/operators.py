"""What each ONNX operator computes, as its specification gives it.

onnx's function bodies are not used for these: they are written for floating point, and change by version.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from polyrelu_runtime.errors import InputError
from polyrelu_runtime.function.formula import Builder

from .. import functions
from ..algebra import affine, minus, power, quotient
from ..functions import HALF, ONE
from .tensors import DryRun, NodeMaker, Tensor


@dataclass(frozen=True)
class Call:
    """One node of a graph, with its attributes' defaults filled in."""

    tensors: DryRun
    attributes: dict[str, Any]
    version: int  # of the operator
    outputs: int
    unshared: Sequence[bool]  # whether each input has no other reader

    def exact(self, name: str) -> Fraction:
        return Fraction(self.attributes[name])

    def listed(self, name: str, default: float) -> Tensor:
        return self.tensors.constant(np.array(self.attributes.get(name) or [default]))


Operator = Callable[..., Tensor | tuple[Tensor, ...]]  # of a Call and its inputs, with None for one left out


def _function(name: str) -> NodeMaker:
    return lambda b, *operands: functions.call(b, name, operands)


def _negative(b: Builder, t: int) -> int:
    return b.scale(t, -1)


def _sum(b: Builder, *terms: int) -> int:
    return b.add(terms)


def _mean(b: Builder, *terms: int) -> int:
    return b.scale(b.add(terms), Fraction(1, len(terms)))


def _extreme(name: str) -> NodeMaker:
    return lambda b, *operands: functions.call(b, name, operands) if operands[1:] else operands[0]


def _terms(b: Builder, node: int) -> Sequence[int]:
    return b.nodes[node].args if b.nodes[node].op == "add" else [node]


def _add(call: Call, *operands: Tensor) -> Tensor:
    """A sum that nothing else reads joins this one, so that a neuron's weights and bias are one node."""
    shape = np.broadcast_shapes(*(x.shape for x in operands))
    joins = [alone and x.shape == shape for alone, x in zip(call.unshared, operands, strict=True)]

    def rule(b: Builder, *nodes: int) -> int:
        return b.add(t for k, node in enumerate(nodes) for t in (_terms(b, node) if joins[k] else [node]))

    return call.tensors.each(rule, *operands)


def _matmul(call: Call, a: Tensor, b: Tensor) -> Tensor:
    product = call.tensors.matmul(np.atleast_2d(a), b[:, None] if b.ndim == 1 else b)
    return product.squeeze(tuple(axis for axis, x in ((-2, a), (-1, b)) if x.ndim == 1))


def _biased(call: Call, product: Tensor, bias: Tensor, alpha: Fraction = ONE, beta: Fraction = ONE) -> Tensor:
    def rule(b: Builder, total: int, offset: int) -> int:
        terms = _terms(b, total) if alpha == 1 else [b.scale(term, alpha) for term in _terms(b, total)]
        return b.add([*terms, b.scale(offset, beta)])

    return call.tensors.each(rule, product, bias)


def _gemm(call: Call, a: Tensor, b: Tensor, c: Tensor | None = None) -> Tensor:
    a, b = (x.mT if call.attributes[flag] else x for x, flag in ((a, "transA"), (b, "transB")))
    bias = call.tensors.constant(0.0) if c is None else c
    return _biased(call, _matmul(call, a, b), bias, call.exact("alpha"), call.exact("beta"))


def _linear_regressor(call: Call, x: Tensor) -> Tensor:
    if call.attributes["post_transform"] != b"NONE":
        raise InputError("its post_transform is not read")
    weights = call.listed("coefficients", 0).reshape(call.attributes["targets"], -1)
    return _biased(call, call.tensors.matmul(np.atleast_2d(x), weights.T), call.listed("intercepts", 0))


def _scaler(call: Call, x: Tensor) -> Tensor:
    centred = call.tensors.each(minus, x, call.listed("offset", 0))
    return call.tensors.each(Builder.mul, centred, call.listed("scale", 1))


def _clip(call: Call, x: Tensor, lo: Tensor | None = None, hi: Tensor | None = None) -> Tensor:
    for name, attribute, end, unbounded in (("max", "min", lo, -np.inf), ("min", "max", hi, np.inf)):
        if attribute in call.attributes:  # before opset 11, where the largest float32 stands for no end
            given = call.attributes[attribute]
            end = call.tensors.constant(given) if abs(given) < np.finfo(np.float32).max else None
        if end is not None and (end != unbounded).any():
            x = call.tensors.each(_function(name), x, end)
    return x


def _leaky(b: Builder, t: int, slope: int) -> int:
    return b.add([b.mul(slope, t), b.mul(minus(b, b.const(1), slope), b.call("relu", t))])


def _elu(b: Builder, t: int, alpha: Fraction, gamma: Fraction = ONE, rate: Fraction = ONE) -> int:
    below = b.call("exp", b.scale(b.call("min", t, b.const(0)), rate))
    return b.scale(b.add([b.call("relu", t), b.scale(affine(b, below, ONE, -ONE), alpha)]), gamma)


def _celu(b: Builder, t: int, alpha: Fraction) -> int:
    return _elu(b, t, alpha, rate=1 / alpha)


def _hard_sigmoid(b: Builder, t: int, alpha: Fraction = Fraction(1, 6), beta: Fraction = HALF) -> int:
    return functions.call(b, "clip", [affine(b, t, alpha, beta), b.const(0), b.const(1)])


def _gelu(b: Builder, t: int, approximate: bytes) -> int:
    if approximate == b"none":
        gate = b.call("erf", quotient(b, t, b.call("sqrt", b.const(2))))
    elif approximate == b"tanh":
        cubic = b.add([t, b.scale(b.power(t, 3), Fraction("0.044715"))])
        gate = b.call("tanh", b.mul(b.call("sqrt", quotient(b, b.const(2), b.pi())), cubic))
    else:
        raise InputError(f"it has no approximation named {approximate!r}")
    return b.scale(b.mul(t, affine(b, gate, ONE, ONE)), HALF)


def _softmax(call: Call, x: Tensor, *, logarithm: bool = False) -> Tensor:
    each, axis = call.tensors.each, normalize_axis_index(call.attributes["axis"], x.ndim)
    powers = each(_function("exp"), x)
    total = call.tensors.along(_sum, powers, [axis] if call.version >= 13 else range(axis, x.ndim))
    return each(minus, x, each(_function("log"), total)) if logarithm else each(quotient, powers, total)


def _inverse_deviation(call: Call, variance: Tensor) -> Tensor:
    epsilon = call.exact("epsilon")
    return call.tensors.each(lambda b, v: b.call("pow", affine(b, v, ONE, epsilon), b.const(-HALF)), variance)


def _batch_norm(call: Call, x: Tensor, *statistics: Tensor) -> Tensor:
    if call.attributes.get("training_mode") or call.outputs > 1 or not call.attributes.get("spatial", 1):
        raise InputError("it is in training mode, or not by channel; export the model after eval()")
    scale, bias, mean, variance = (each.reshape(-1, *[1] * (x.ndim - 2)) for each in statistics)
    gain = call.tensors.each(Builder.mul, scale, _inverse_deviation(call, variance))
    return call.tensors.each(lambda b, t, m, k, c: b.add([b.mul(k, minus(b, t, m)), c]), x, mean, gain, bias)


def _layer_norm(
    call: Call, x: Tensor, scale: Tensor, bias: Tensor | None = None, *, centred: bool = True
) -> tuple[Tensor, ...]:
    each, along = call.tensors.each, call.tensors.along
    axes = range(normalize_axis_index(call.attributes["axis"], x.ndim), x.ndim)
    mean = along(_mean, x, axes)
    deviation = each(minus, x, mean) if centred else x
    inverse = _inverse_deviation(call, along(_mean, each(_function("square"), deviation), axes))
    y = each(Builder.mul, scale, each(Builder.mul, deviation, inverse))
    return (y if bias is None else each(_sum, y, bias)), mean, inverse


def _dropout(call: Call, x: Tensor, _: Tensor | None = None, training: Tensor | None = None) -> Tensor:
    if training is not None and (training.dtype != bool or training.any()):
        raise InputError("it is in training mode; export the model after eval()")
    return x


def _reduction(rule: NodeMaker, before: str = "", after: str = "") -> Operator:
    def operator(call: Call, x: Tensor, given: Tensor | None = None) -> Tensor:
        axes = call.attributes.get("axes", []) if given is None else given.tolist()
        if not axes and not call.attributes.get("noop_with_empty_axes"):
            axes = range(x.ndim)
        y = call.tensors.along(rule, call.tensors.each(_function(before), x) if before else x, axes)
        y = call.tensors.each(_function(after), y) if after else y
        return y if call.attributes["keepdims"] else y.squeeze(tuple(axes))

    return operator


def _comparison(*, swapped: bool, negated: bool) -> Operator:
    def operator(call: Call, a: Tensor, b: Tensor) -> Tensor:
        answer = call.tensors.is_positive(call.tensors.each(minus, *((b, a) if swapped else (a, b))))
        return call.tensors.each(lambda b, t: affine(b, t, -ONE, ONE), answer) if negated else answer

    return operator


def _elementwise(rule: NodeMaker) -> Operator:
    """The rule takes the operator's attributes by name."""

    def operator(call: Call, *inputs: Tensor) -> Tensor:
        given = {
            key: call.exact(key) if type(value) is float else value for key, value in call.attributes.items()
        }
        return call.tensors.each(partial(rule, **given), *inputs)

    return operator


_NAMED_ALIKE = (
    "Abs Sqrt Exp Log Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh Erf Sigmoid Softplus Relu"
)
_RULES: dict[str, NodeMaker] = {
    **{name: _function(name.lower()) for name in _NAMED_ALIKE.split()},
    "Mul": Builder.mul,
    "Div": quotient,
    "Pow": power,
    "Neg": _negative,
    "Reciprocal": lambda b, t: b.call("inverse", t),
    "Expm1": _function("expm1"),
    "Log1p": _function("log1p"),
    "Min": _extreme("min"),
    "Max": _extreme("max"),
    "Mean": _mean,
    "Where": lambda b, condition, chosen, other: chosen if b.rational(condition) else other,
    "LeakyRelu": lambda b, t, alpha: _leaky(b, t, b.const(alpha)),
    "PRelu": _leaky,
    "Elu": _elu,
    "Selu": _elu,
    "Celu": _celu,
    "Gelu": _gelu,
    "Swish": lambda b, t, alpha: b.mul(t, b.call("sigmoid", b.scale(t, alpha))),
    "Mish": lambda b, t: b.mul(t, b.call("tanh", b.call("softplus", t))),
    "Softsign": lambda b, t: quotient(b, t, affine(b, b.call("abs", t), ONE, ONE)),
    "HardSigmoid": _hard_sigmoid,
    "HardSwish": lambda b, t: b.mul(t, _hard_sigmoid(b, t)),
}
OPERATORS: dict[str, Operator] = {
    **{name: _elementwise(rule) for name, rule in _RULES.items()},
    "Add": _add,
    "Sum": _add,
    "Sub": lambda call, a, b: _add(call, a, call.tensors.each(_negative, b)),
    "MatMul": _matmul,
    "Gemm": _gemm,
    "Clip": _clip,
    "Dropout": _dropout,
    "Softmax": _softmax,
    "LogSoftmax": partial(_softmax, logarithm=True),
    "BatchNormalization": _batch_norm,
    "LayerNormalization": _layer_norm,
    "RMSNormalization": partial(_layer_norm, centred=False),
    "ReduceSum": _reduction(_sum),
    "ReduceMean": _reduction(_mean),
    "ReduceProd": _reduction(lambda b, *factors: reduce(b.mul, factors)),
    "ReduceMin": _reduction(_extreme("min")),
    "ReduceMax": _reduction(_extreme("max")),
    "ReduceL1": _reduction(_sum, "abs"),
    "ReduceL2": _reduction(_sum, "square", "sqrt"),
    "ReduceSumSquare": _reduction(_sum, "square"),
    "ReduceLogSumExp": _reduction(_sum, "exp", "log"),
    "Greater": _comparison(swapped=False, negated=False),
    "Less": _comparison(swapped=True, negated=False),
    "GreaterOrEqual": _comparison(swapped=True, negated=True),
    "LessOrEqual": _comparison(swapped=False, negated=True),
    "ai.onnx.ml.Scaler": _scaler,
    "ai.onnx.ml.LinearRegressor": _linear_regressor,
}
